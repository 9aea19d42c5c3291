// Package randomtest has only tests. They generate schemas, models and transactions, and check the analysis against real databases.
//
// A seed gives a model. Each run of modelsPerTestbed seeds shares a testbed: its tables, views and transactions. The oracle runs the
// statements as the generator wrote them, and the product's side runs through the real connector.
package randomtest
