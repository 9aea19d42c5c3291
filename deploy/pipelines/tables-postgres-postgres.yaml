# A table that follows its source's schema, and whole documents in a jsonb column.
pipeline: reporting
source:
  type: postgres
  url: ${CHINOOK_DB} # postgres://user:password@host/chinook
  enableCapture: true
  snapshotRowsPerSecond: 20000
target:
  type: postgres
  url: ${REPORTING_DB}
entities:
  - name: tracks
    table: public.track
    schemaChanges: evolve
    target: {table: public.track_copy, createTable: true}

  - name: albums
    root:
      key: [album_id]
      query: |
        SELECT b.album_id, b.title, a.name AS artist
        FROM public.album b
        JOIN public.artist a ON a.artist_id = b.artist_id
    target: {table: public.album_documents, documentColumn: doc, createTable: true}
