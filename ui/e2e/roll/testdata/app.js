// A server with no shutdown code. It listens once the file "slow" has gone, and answers 503 for WARMUP ms after that.
const fs = require("fs");
let warm = false;
const server = require("http").createServer((request, answer) => {
  answer.statusCode = warm ? 200 : 503;
  if (request.url == "/parts") {
    let parts = 0;
    const timer = setInterval(() => (++parts < 12 ? answer.write("x".repeat(2000)) : (clearInterval(timer), answer.end())), 60);
    return;
  }
  request.resume().on("end", () => setTimeout(() => answer.end(String(process.pid)), 40));
});
if (process.env.FAIL_SAVE) process.on("SIGTERM", () => process.exit(1));
(function start() {
  if (fs.existsSync("slow")) return setTimeout(start, 10);
  server.listen(process.argv[2], "127.0.0.1", () => setTimeout(() => (warm = true), process.env.WARMUP || 0));
})();
