package capture

// WorkWith gives a capture's work on one entity.
var WorkWith = workWith
