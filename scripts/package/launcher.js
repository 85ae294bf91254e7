#!/usr/bin/env node
// Starts the binary from this platform's package, and stands in for it: same streams, signals and exit code.
"use strict";

const { spawn } = require("node:child_process");
const { accessSync, constants } = require("node:fs");
const os = require("node:os");

const IS_WINDOWS = process.platform === "win32";
/** @type {NodeJS.Signals[]} */
const PASSED_ON = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGWINCH", "SIGCONT"];

/**
 * Exits with 2, as mcp-t does when it could not tell; 1 would be a failed test.
 * @param {string} message
 * @returns {never}
 */
function giveUp(message) {
  console.error(`error: ${message}`);
  process.exit(2);
}

/** @returns {string} */
function findBinary() {
  const name = `mcp-t-${process.platform}-${process.arch}`;
  try {
    return require.resolve(`${name}/mcp-t${IS_WINDOWS ? ".exe" : ""}`);
  } catch {
    return giveUp(
      `the package ${name}, which holds the program, is not installed\n` +
        "help: install it beside mcp-t; where there is no such package, build mcp-t with cargo",
    );
  }
}

/**
 * @param {string} binary
 * @param {string[]} words
 */
function runAsChild(binary, words) {
  // In our process group it would get each Ctrl-C twice, and a late second one skips teardown.
  const child = spawn(binary, words, { stdio: "inherit", detached: !IS_WINDOWS });
  child.on("error", (error) => giveUp(`cannot start ${binary}: ${error.message}`));
  child.on("exit", (code, signal) => {
    if (signal === null) {
      process.exit(code);
    }
    process.exitCode = 128 + os.constants.signals[signal];
    process.removeAllListeners(signal);
    process.kill(process.pid, signal);
  });

  if (IS_WINDOWS) {
    // The console tells the child itself, and `kill` would end it at once.
    process.on("SIGINT", () => {});
    process.on("SIGBREAK", () => {});
    return;
  }
  for (const signal of PASSED_ON) {
    process.on(signal, () => child.kill(signal));
  }
  process.on("SIGTSTP", () => {
    child.kill("SIGSTOP");
    process.kill(process.pid, "SIGSTOP");
  });
}

function main() {
  const binary = findBinary();
  const words = process.argv.slice(2);
  try {
    // A failed `execve` would abort.
    accessSync(binary, constants.X_OK);
  } catch {
    giveUp(`${binary} is not executable`);
  }
  // From Node 22.15 on, the binary can take this process's place.
  if (process.execve && !IS_WINDOWS) {
    process.execve(binary, [binary, ...words], process.env);
  }
  runAsChild(binary, words);
}

main();
