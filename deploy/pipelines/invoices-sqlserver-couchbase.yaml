# Chinook's invoices as nested documents, and its customers as flat ones.
pipeline: chinook
source:
  type: sqlserver-cdc
  url: ${CHINOOK_DB} # sqlserver://user:password@host:1433?database=Chinook
  enableCapture: true
target:
  type: couchbase
  url: ${COUCHBASE_URL:-couchbase://localhost}
  username: rootstream
  password: ${COUCHBASE_PASSWORD}
  bucket: chinook
entities:
  - name: invoices
    root:
      key: [InvoiceId]
      query: |
        SELECT i.InvoiceId, i.InvoiceDate, i.Total, c.LastName AS Customer, e.LastName AS SupportRep
        FROM dbo.Invoice i
        JOIN dbo.Customer c ON c.CustomerId = i.CustomerId
        LEFT JOIN dbo.Employee e ON e.EmployeeId = c.SupportRepId
      children:
        - name: lines
          key: [InvoiceId, InvoiceLineId]
          parentLink: [InvoiceId]
          orderBy: [InvoiceLineId]
          query: |
            SELECT l.InvoiceId, l.InvoiceLineId, t.Name AS Track, l.UnitPrice, l.Quantity
            FROM dbo.InvoiceLine l
            JOIN dbo.Track t ON t.TrackId = l.TrackId
    target:
      scope: sales
      collection: invoices
      keyMapping: {prefix: INVOICE}

  - name: customers
    table: dbo.Customer
    columns: [CustomerId, FirstName, LastName, Country, Email]
    fields: {LastName: Surname}
    staticFields: {kind: customer}
    target: {scope: sales, collection: customers, ownsCollection: true}
schedules:
  - {entity: invoices, task: reconcile, cron: "0 3 * * *"}
