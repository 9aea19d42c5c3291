# DDL and DML records on the subjects feed.warehouse.<entity>, from Change Tracking.
pipeline: warehouse
source:
  type: sqlserver-ct
  url: ${CHINOOK_DB} # sqlserver://user:password@host:1433?database=Chinook
  enableCapture: true
  maxConnections: 4
  pollInterval: 2s
target:
  type: feed
entities:
  - name: customers
    table: dbo.Customer
    columnFilter: {exclude: [Email, Phone, Fax]}
  - name: invoices
    table: dbo.Invoice
