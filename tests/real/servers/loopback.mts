// server-everything listens on every interface and has no option against it. Loaded first, this keeps it on loopback.
import { Server } from "node:net";

const listen = Server.prototype.listen as (this: Server, port: number, host: string, ready?: () => void) => Server;

Server.prototype.listen = function (this: Server, port: string, ready?: () => void): Server {
  return listen.call(this, Number(port), "127.0.0.1", ready);
} as typeof Server.prototype.listen;
