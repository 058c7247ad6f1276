profile: cis
authentication:
  jwt:
    - issuer: {url: "https://login.example.com", audiences: [prod, ops], audienceMatchPolicy: MatchAny}
      claimValidationRules: [{claim: hd, requiredValue: example.com}]
      claimMappings:
        username: {claim: email, prefix: ""}
        groups: {expression: 'claims.roles.split(",")'}
        uid: {claim: sub}
        extra: [{key: example.com/tenant, valueExpression: claims.tenant}]
      userValidationRules: [{expression: '!user.username.startsWith("system:")', message: reserved}]
  anonymous: {enabled: true, conditions: [{path: /version}, {path: /livez}]}
auditPolicy:
  omitStages: [RequestReceived]
  rules:
    - {level: RequestResponse, namespaces: ["", shop], resources: [{group: "", resources: [pods]}]}
    - {level: Metadata}
podSecurity: {enforce: baseline, warn: restricted, version: v1.34, exemptNamespaces: [storage, kube-system]}
