process:
  - org.neo4j.server.CommunityEntryPoint
  - org.neo4j.server.Neo4jCommunity
  - com.neo4j.server.enterprise.EnterpriseEntryPoint
  - com.neo4j.server.enterprise.Neo4jEnterprise
role: store
drain: none
terminate: {signal: TERM, timeout: 15m}
