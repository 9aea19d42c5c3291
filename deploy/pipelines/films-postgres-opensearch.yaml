# Pagila's films with their actors, for searching. The actors become a nested field, and the description is stemmed.
pipeline: catalogue
source:
  type: postgres
  url: ${PAGILA_DB}
  enableCapture: true
target:
  type: opensearch
  url: ${OPENSEARCH_URL} # such as https://user:password@host:9200
entities:
  - name: films
    root:
      key: [film_id]
      query: SELECT f.film_id, f.title, f.description, f.rental_rate FROM film f
      children:
        - name: actors
          key: [film_id, actor_id]
          parentLink: [film_id]
          query: |
            SELECT fa.film_id, fa.actor_id, a.first_name, a.last_name
            FROM film_actor fa
            JOIN actor a ON a.actor_id = fa.actor_id
          fields: {film_id: {drop: true}}
    target:
      index: films
      keyMapping: {prefix: FILM}
      mappings:
        properties:
          description: {analyzer: english}
