package source

import "errors"

// ErrInterrupted is wrapped by the transient error of a read that was given up because it kept the application waiting. A read of
// fewer keys, links or rows may get through.
var ErrInterrupted = errors.New("the read took too long")
