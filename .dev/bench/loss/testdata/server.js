const fs = require("fs");

require("http").createServer((request, response) => {
  fs.writeSync(1, "+order\n");
  setTimeout(() => {
    fs.writeSync(1, "-order\n");
    response.end("ok");
  }, request.url.split("=")[1]);
}).listen(process.env.PORT, "127.0.0.1");
