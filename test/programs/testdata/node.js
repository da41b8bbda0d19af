const assert = require("assert"), fs = require("fs"), net = require("net"), os = require("os");

assert(os.cpus().length > 0 && os.networkInterfaces());
assert.equal(require("child_process").execSync("echo child"), "child\n");
fs.copyFileSync(__filename, os.tmpdir() + "/copy");
const server = net.createServer(peer => peer.end("done\n")).listen(0, () => {
  net.connect(server.address().port, "localhost").on("end", () => server.close()).pipe(process.stdout);
});
