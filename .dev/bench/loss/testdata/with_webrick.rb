require "webrick"

server = WEBrick::HTTPServer.new(BindAddress: "127.0.0.1", Port: ENV["PORT"], AccessLog: [])
server.mount_proc("/order") do |request, response|
  $stdout.syswrite "+order\n"
  sleep request.query_string[/\d+/].to_f / 1000
  $stdout.syswrite "-order\n"
  response.body = "ok"
end
server.start
