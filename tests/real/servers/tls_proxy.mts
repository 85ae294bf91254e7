// Puts TLS in front of a port on loopback. Usage: node tls_proxy.mts PORT TARGET_PORT KEY_FILE CERTIFICATE_FILE
import { readFileSync } from "node:fs";
import { connect } from "node:net";
import { createServer, type TLSSocket } from "node:tls";

const [port, target, key, cert]: string[] = process.argv.slice(2);

createServer({ key: readFileSync(key), cert: readFileSync(cert) }, (client: TLSSocket): void => {
  const server = connect(Number(target), "127.0.0.1");
  client.on("error", () => server.destroy()).pipe(server.on("error", () => client.destroy())).pipe(client);
}).listen(Number(port), "127.0.0.1");
