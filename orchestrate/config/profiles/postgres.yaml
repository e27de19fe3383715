process: [postgres, postmaster]
role: store
drain: {signal: TERM, until: no-connections, timeout: 30s}
terminate: {signal: INT, timeout: 15m}
# A standby or a subscriber stays connected until the very end of a shutdown.
idle: '^postgres: (.* idle$|(\S+: )?wal ?sender )'
harmful:
  QUIT: skips the checkpoint, and the recovery that follows empties unlogged tables
