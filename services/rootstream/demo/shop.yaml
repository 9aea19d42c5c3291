pipeline: shop
source:
  type: sqlite
  url: shop.db
  enableCapture: true
  pollInterval: 50ms
target:
  type: nats-kv
entities:
  - name: orders
    root:
      key: [id]
      query: |
        SELECT o.id, o.status, c.name AS customer, c.city
        FROM orders o
        JOIN customers c ON c.id = o.customer_id
      children:
        - name: lines
          key: [order_id, line]
          parentLink: [{childColumn: order_id, parentColumn: id}]
          query: |
            SELECT l.order_id, l.line, p.name AS product, p.price, l.quantity
            FROM order_lines l
            JOIN products p ON p.id = l.product_id
        - name: shipment
          cardinality: ONE
          key: [order_id]
          parentLink: [{childColumn: order_id, parentColumn: id}]
          query: SELECT s.order_id, s.carrier FROM shipments s
    target:
      bucket: orders
      keyMapping: {prefix: order, separator: "-"}
