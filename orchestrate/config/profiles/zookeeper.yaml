process: [org.apache.zookeeper.server.quorum.QuorumPeerMain, org.apache.zookeeper.server.ZooKeeperServerMain]
role: store
drain: none
terminate: {signal: TERM, timeout: 15m}
