// Package changelog follows SQL Server's changes, by Change Data Capture or by Change Tracking.
//
// A capture is a table's capture instance, or its Change Tracking. A Follower polls once for all entities, and offers the
// state that it finds to the logs whose tables have changed. Such a log checks its position against that state, plans a range of
// commits to read from each table's capture, and merges the ranges into a window.
package changelog
