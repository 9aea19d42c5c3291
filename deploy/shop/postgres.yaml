pipeline: reporting
source:
  type: sqlserver-cdc
  url: ${SHOP_DB}
target:
  type: postgres
  url: ${POSTGRES_URL}
entities:
  - name: orders
    root:
      key: [OrderId]
      query: SELECT o.OrderId, o.CustomerId, o.Status FROM dbo.Orders o
      children:
        - name: lines
          key: [OrderId, LineNumber]
          parentLink: [OrderId]
          query: SELECT l.OrderId, l.LineNumber, l.Product, l.Quantity FROM dbo.OrderLines l
    target: {table: public.orders, documentColumn: doc, createTable: true, ownsCollection: true}
