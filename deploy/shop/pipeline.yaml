pipeline: shop
source:
  type: sqlserver-cdc
  url: ${SHOP_DB}
target:
  type: couchbase
  url: ${COUCHBASE_URL}
  username: rootstream
  password: ${COUCHBASE_PASSWORD}
  bucket: shop
entities:
  - name: orders
    root:
      key: [OrderId]
      query: |
        SELECT o.OrderId, o.Status, c.Name AS Customer
        FROM dbo.Orders o
        JOIN dbo.Customers c ON c.CustomerId = o.CustomerId
      children:
        - name: lines
          key: [OrderId, LineNumber]
          parentLink: [OrderId]
          query: SELECT l.OrderId, l.LineNumber, l.Product, l.Quantity, l.UnitPrice FROM dbo.OrderLines l
        - name: shipment
          cardinality: ONE
          key: [OrderId]
          parentLink: [OrderId]
          query: SELECT s.OrderId, s.Carrier FROM dbo.Shipments s
    target:
      scope: sales
      collection: orders
      keyMapping: {prefix: ORDER}
  - name: customers
    table: dbo.Customers
    target:
      scope: sales
      collection: customers
      keyMapping: {prefix: CUSTOMER}
schedules:
  - {entity: orders, task: reconcile, cron: "0 3 * * *"}
