pipeline: shop
source: {type: sqlite, url: shop.db, enableCapture: true, pollInterval: 20ms}
target: {type: nats-kv}
entities:
  - name: orders
    root:
      key: [id]
      query: SELECT o.id, o.note FROM orders o
      children:
        - name: lines
          key: [order_id, line]
          parentLink: [{childColumn: order_id, parentColumn: id}]
          query: SELECT l.order_id, l.line, l.sku FROM lines l
    options: {maxItemsPerLevel: 3, lanes: 1}
    target: {bucket: orders, keyMapping: {prefix: order, separator: "-"}}
  - name: lines
    table: lines
    target: {bucket: lines, keyMapping: {prefix: line, separator: "-"}}
