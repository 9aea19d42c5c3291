pipeline: shop
description: Orders – für Zürich 🛒
source:
  type: sqlserver-cdc
  url: ${SHOP_DB}
  enableCapture: true
  maxConnections: 6
  maxConcurrentSnapshots: 3
  snapshotRowsPerSecond: 1000
  pollInterval: 250ms
target:
  type: couchbase
  url: couchbase://couchbase
  username: app
  password: ${CB_PASSWORD}
  bucket: shop
  durability: persistToMajority
entities:
  - name: invoices # a Query entity
    root:
      key: [InvoiceId]
      query: |
        SELECT i.InvoiceId, c.LastName AS Customer
        FROM dbo.Invoice i
          JOIN dbo.Customer c ON c.CustomerId = i.CustomerId
      children:
        - name: lines
          key: [InvoiceId, LineId]
          parentLink: [InvoiceId]
          orderBy: [{column: Quantity, descending: true}, LineId]
          limit: 3
          fields: {InvoiceId: {drop: true}, Quantity: count}
          query: SELECT l.InvoiceId, l.LineId, l.Quantity FROM dbo.Line l
        - name: shipment
          path: sent
          value: Carrier
          cardinality: ONE
          key: [Invoice]
          parentLink: [{childColumn: Invoice, parentColumn: InvoiceId}]
          source: {type: Sql, query: "SELECT s.Invoice, s.Carrier FROM dbo.Shipment s"}
    options: {emptyArray: OMIT, maxDeletesPerWindow: 0, autoRebuild: false, nestLabels: true, strictRules: true}
    untrackedTables: [dbo.Customer]
    refreshAllOn: [dbo.Shipment]
    target:
      scope: sales
      collection: invoices
      keyMapping: {prefix: 007}
  - name: customers
    table: dbo.[Best Customers]
    columns: [CustomerId, LastName, Zip]
    fields: {LastName: surname, Zip: {name: zip, type: string}}
    staticFields: {kind: customer, big: 12345678901234567890.10, code: 007, text: "1", live: true, none: null}
    personalData: {Zip: true}
    group: crm
    schemaChanges: evolve
    writeStrategy: FAIL
    target: {scope: sales, collection: customers, ownsCollection: true, keyMapping: {separator: ""}}
schedules:
  - {entity: invoices, task: reconcile, cron: "0 3 * * *"}
