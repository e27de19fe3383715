process: [huey_consumer, huey_consumer.py, huey.bin.huey_consumer]
# That option swaps its two signals.
except: '\s(-g|--graceful-signal)[\s=]*(?i:(SIG)?TERM)'
role: app
drain: {signal: INT, timeout: 15m}
terminate: TERM
harmful:
  HUP: restarts the consumer
