pipeline: search
source:
  type: sqlserver-cdc
  url: ${SHOP_DB}
target:
  type: opensearch
  url: ${OPENSEARCH_URL}
entities:
  - name: orders
    root:
      key: [OrderId]
      query: SELECT o.OrderId, o.CustomerId, o.Status FROM dbo.Orders o
      children:
        - name: lines
          key: [OrderId, LineNumber]
          parentLink: [OrderId]
          query: SELECT l.OrderId, l.LineNumber, l.Product, l.Quantity, l.UnitPrice FROM dbo.OrderLines l
    target: {index: orders, keyMapping: {prefix: ORDER}}
