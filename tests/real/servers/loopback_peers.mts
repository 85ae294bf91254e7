// Lets a server bind as it likes, so that its choice can be seen, but hangs up on every peer that is not on loopback.
import { Server, type Socket } from "node:net";

const emit = Server.prototype.emit as (this: Server, event: string, ...values: unknown[]) => boolean;

Server.prototype.emit = function (this: Server, event: string, ...values: unknown[]): boolean {
  const socket = values[0] as Socket;
  if (event === "connection" && !["127.0.0.1", "::1", "::ffff:127.0.0.1"].includes(socket.remoteAddress ?? "")) {
    socket.destroy();
    return true;
  }
  return emit.call(this, event, ...values);
} as typeof Server.prototype.emit;
