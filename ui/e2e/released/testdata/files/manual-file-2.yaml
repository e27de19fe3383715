services:
  api:
    port: 8080
    drain:
      actions:
        - exec: ./leave-balancer.sh
        - http: http://127.0.0.1:8080/admin/drain
      until: no-connections
      timeout: 1m
    terminate: INT
  db:
    port: 5432
    terminate: {timeout: 1h}      # the profile's signal, with more time
