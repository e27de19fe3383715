process: [influxd, influxdb3]
except: '^\S+ (backup|restore|inspect|upgrade|query|write)(\s|$)'
role: store
drain: none
terminate: {signal: TERM, timeout: 15m}
harmful:
  QUIT: ends it at once with a stack dump
