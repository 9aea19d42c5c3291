# Three levels: Chinook's artists, with their albums, with their tracks.
pipeline: music
source:
  type: sqlite
  url: ${CHINOOK_FILE:-chinook.db}
  enableCapture: true
target:
  type: nats-kv
entities:
  - name: artists
    root:
      key: [ArtistId]
      query: SELECT a.ArtistId, a.Name FROM Artist a
      children:
        - name: albums
          key: [ArtistId, AlbumId]
          parentLink: [ArtistId]
          orderBy: [Title]
          query: SELECT b.ArtistId, b.AlbumId, b.Title FROM Album b
          children:
            - name: tracks
              key: [AlbumId, TrackId]
              parentLink: [AlbumId]
              query: |
                SELECT t.AlbumId, t.TrackId, t.Name, g.Name AS Genre
                FROM Track t
                LEFT JOIN Genre g ON g.GenreId = t.GenreId
    options: {emptyArray: OMIT}
    target:
      bucket: artists
      keyMapping: {prefix: artist, separator: "-"}
