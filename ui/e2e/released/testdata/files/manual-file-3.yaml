services:
  api:
    port: 8080
    ready: {http: "http://127.0.0.1:8080/ready", timeout: 2m}
    drain:
      http:
        method: PUT
        url: http://127.0.0.1:9000/backends/api
        headers: {Content-Type: application/json}
        body: '{"state": "down"}'
