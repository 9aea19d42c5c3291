package model

import "time"

// A Baseline records how a source's table was set up before Rootstream altered it, so that the alteration can be listed and undone.
type Baseline struct {
	Table TableName `json:"table"`
	// Settings is a text that only the source's connector reads.
	Settings string    `json:"settings"`
	At       time.Time `json:"at"`
}
