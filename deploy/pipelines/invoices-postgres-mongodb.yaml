# Chinook's invoices, with their customer and their lines. Totals and prices become Decimal128, and the date a Date.
pipeline: billing
source:
  type: postgres
  url: ${CHINOOK_DB}
  enableCapture: true
target:
  type: mongodb
  url: ${MONGODB_URL} # such as mongodb://user:password@host:27017/billing
entities:
  - name: invoices
    root:
      key: [invoice_id]
      query: |
        SELECT i.invoice_id, i.invoice_date::timestamp(3) AS issued, i.total,
               c.last_name AS "customer.name", c.country AS "customer.country"
        FROM invoice i
        JOIN customer c ON c.customer_id = i.customer_id
      children:
        - name: lines
          key: [invoice_id, invoice_line_id]
          parentLink: [invoice_id]
          query: SELECT l.invoice_id, l.invoice_line_id, l.track_id, l.unit_price, l.quantity FROM invoice_line l
          fields: {invoice_id: {drop: true}}
    options: {nestLabels: true}
    target:
      collection: invoices
      keyMapping: {prefix: INVOICE}
