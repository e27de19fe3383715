profiles:
  postgres:
    terminate: {timeout: 1h}
  indexer:
    process: [indexer]
    except: ' --check'
    role: store
    drain: {signal: USR1, until: idle, timeout: 2m}
    idle: '^indexer: waiting'
    harmful:
      HUP: drops the index
