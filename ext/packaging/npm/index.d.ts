/** What is used of a database: node:sqlite's, opened with allowExtension, or better-sqlite3's. */
export interface Connection {
  loadExtension(path: string, entryPoint?: string): unknown;
  exec(sql: string): unknown;
}

/** Adds the extension, so that SQL may run trusted jobs from table to table. */
export function load(db: Connection): void;

/** Adds the extension if need be, and lets SQL run any code and use files and the network. */
export function openGate(db: Connection): void;

/** Leaves SQL only trusted jobs, from table to table, for as long as the connection lasts. */
export function closeGate(db: Connection): void;

/** The extension's library. */
export function getLoadablePath(): string;

/** The plugin of example jobs, for mr_add. */
export function getExamplesPath(): string;

/** The directory of mapreduce.h, for compiling plugins. */
export function getIncludePath(): string;
