package rest

import (
	"testing"
)

func TestSmoke(t *testing.T) { Handler(nil, Options{}) }
