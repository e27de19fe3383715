// A server with no shutdown code, unless its arguments ask for some. Each request is in the ledger as it begins and ends.
const fs = require('fs')
const given = word => process.argv.includes(word)
const note = word => fs.appendFileSync('ledger', word + '\n')
const streams = []

function handle(request, response) {
  note('begin')
  response.on('finish', () => note('end'))
  request.resume().on('end', () => {
    if (request.url === '/download') {
      response.end(Buffer.alloc(24 << 20))
    } else if (request.url === '/events') {
      streams.push(response)
      response.write('data: 0\n\n')
      setInterval(() => response.writableEnded || response.write('data: 1\n\n'), 100).unref()
    } else if (request.url === '/paced') {
      let left = 10
      const timer = setInterval(() => left-- ? response.write(Buffer.alloc(4096)) : (clearInterval(timer), response.end()), 100)
    } else if (request.url === '/hold') {
      const timer = setInterval(() => fs.existsSync('go') && (clearInterval(timer), response.end('done')), 5)
    } else {
      setTimeout(() => response.end('done'), Number(request.url.slice(1)))
    }
  })
}

const pem = given('tls') && fs.readFileSync('tls.pem')
const server = pem ? require('https').createServer({key: pem, cert: pem}, handle) : require('http').createServer(handle)
server.keepAliveTimeout = 0
server.on('upgrade', (_, socket) => socket.write('HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\n\r\n'))
const address = process.argv[2]
if (address === 'inherited') server.listen({fd: 3})
else server.listen(isNaN(address) ? {path: address} : {port: address, host: given('ipv6') ? '::1' : '127.0.0.1'})

if (given('exit')) process.on('SIGTERM', () => process.exit())
if (given('close')) {
  process.on('SIGTERM', () => {
    streams.forEach(response => response.end('data: bye\n\n', () => server.closeIdleConnections()))
    server.close()
    setInterval(() => server.closeIdleConnections(), 20).unref()
  })
}
