# Changes that the checks report, but that harm no user of this release. Each
# key is a line of the report, and its value is the reason.
crds:
  ? "clusterproviderconfigs.postgresql.m.crossplane.io/v1alpha1 .spec.credentials: new rule (!has(self.aws) || self.source == 'AWS') && (!has(self.google) || self.source == 'Google') && (!has(self.azure) || self.source == 'Azure')"
  : It restricts only new fields.
  ? "clusterproviderconfigs.postgresql.m.crossplane.io/v1alpha1 .spec.credentials: new rule has(self.secretRef) ? self.source != 'None' : self.source != 'Secret'"
  : For the sources Secret and None, it is the rule that it replaces.
  ? "providerconfigs.postgresql.crossplane.io/v1alpha1 .spec.credentials: new rule (!has(self.aws) || self.source == 'AWS') && (!has(self.google) || self.source == 'Google') && (!has(self.azure) || self.source == 'Azure')"
  : It restricts only new fields.
  ? "providerconfigs.postgresql.crossplane.io/v1alpha1 .spec.credentials: new rule has(self.secretRef) ? self.source != 'None' : self.source != 'Secret'"
  : For the sources Secret and None, it is the rule that it replaces.
  ? "providerconfigs.postgresql.m.crossplane.io/v1alpha1 .spec.credentials: new rule (!has(self.aws) || self.source == 'AWS') && (!has(self.google) || self.source == 'Google') && (!has(self.azure) || self.source == 'Azure')"
  : It restricts only new fields.
  ? "providerconfigs.postgresql.m.crossplane.io/v1alpha1 .spec.credentials: new rule has(self.secretRef) ? self.source != 'None' : self.source != 'Secret'"
  : For the sources Secret and None, it is the rule that it replaces.
  ? "databases.postgresql.crossplane.io/v1alpha1 : new rule (!has(self.spec.forProvider.builtinLocale) ? true : has(oldSelf.spec.forProvider.builtinLocale) ? self.spec.forProvider.builtinLocale == oldSelf.spec.forProvider.builtinLocale : true) || (oldSelf.?status.?conditions.hasValue() && !oldSelf.?status.?atProvider.?id.hasValue())"
  : It restricts only a new field.
  ? "databases.postgresql.crossplane.io/v1alpha1 : new rule (!has(self.spec.forProvider.icuLocale) ? true : has(oldSelf.spec.forProvider.icuLocale) ? self.spec.forProvider.icuLocale == oldSelf.spec.forProvider.icuLocale : true) || (oldSelf.?status.?conditions.hasValue() && !oldSelf.?status.?atProvider.?id.hasValue())"
  : It restricts only a new field.
  ? "databases.postgresql.crossplane.io/v1alpha1 : new rule (!has(self.spec.forProvider.localeProvider) ? true : has(oldSelf.spec.forProvider.localeProvider) ? self.spec.forProvider.localeProvider == oldSelf.spec.forProvider.localeProvider : true) || (oldSelf.?status.?conditions.hasValue() && !oldSelf.?status.?atProvider.?id.hasValue())"
  : It restricts only a new field.
  ? "databases.postgresql.m.crossplane.io/v1alpha1 : new rule (!has(self.spec.forProvider.builtinLocale) ? true : has(oldSelf.spec.forProvider.builtinLocale) ? self.spec.forProvider.builtinLocale == oldSelf.spec.forProvider.builtinLocale : true) || (oldSelf.?status.?conditions.hasValue() && !oldSelf.?status.?atProvider.?id.hasValue())"
  : It restricts only a new field.
  ? "databases.postgresql.m.crossplane.io/v1alpha1 : new rule (!has(self.spec.forProvider.icuLocale) ? true : has(oldSelf.spec.forProvider.icuLocale) ? self.spec.forProvider.icuLocale == oldSelf.spec.forProvider.icuLocale : true) || (oldSelf.?status.?conditions.hasValue() && !oldSelf.?status.?atProvider.?id.hasValue())"
  : It restricts only a new field.
  ? "databases.postgresql.m.crossplane.io/v1alpha1 : new rule (!has(self.spec.forProvider.localeProvider) ? true : has(oldSelf.spec.forProvider.localeProvider) ? self.spec.forProvider.localeProvider == oldSelf.spec.forProvider.localeProvider : true) || (oldSelf.?status.?conditions.hasValue() && !oldSelf.?status.?atProvider.?id.hasValue())"
  : It restricts only a new field.
  ? "defaultprivileges.postgresql.crossplane.io/v1alpha1 .spec.forProvider.privileges[*]: new rule self == '' || self.matches(\"^(?i)(all( privileges)?|select|insert|update|delete|truncate|references|trigger|maintain|create|connect|temp|temporary|execute|usage|set|alter system)$\")"
  : It accepts all that the rule which it replaces did.
  ? "defaultprivileges.postgresql.crossplane.io/v1alpha1 .spec.initProvider.privileges[*]: new rule self == '' || self.matches(\"^(?i)(all( privileges)?|select|insert|update|delete|truncate|references|trigger|maintain|create|connect|temp|temporary|execute|usage|set|alter system)$\")"
  : It accepts all that the rule which it replaces did.
  ? "defaultprivileges.postgresql.m.crossplane.io/v1alpha1 .spec.forProvider.privileges[*]: new rule self == '' || self.matches(\"^(?i)(all( privileges)?|select|insert|update|delete|truncate|references|trigger|maintain|create|connect|temp|temporary|execute|usage|set|alter system)$\")"
  : It accepts all that the rule which it replaces did.
  ? "defaultprivileges.postgresql.m.crossplane.io/v1alpha1 .spec.initProvider.privileges[*]: new rule self == '' || self.matches(\"^(?i)(all( privileges)?|select|insert|update|delete|truncate|references|trigger|maintain|create|connect|temp|temporary|execute|usage|set|alter system)$\")"
  : It accepts all that the rule which it replaces did.
  ? "grants.postgresql.crossplane.io/v1alpha1 .spec.forProvider.objectType: new rule self == '' || self.matches(\"^(?i)(database|schema|table|column|sequence|function|procedure|routine|foreign[_ ]data[_ ]wrapper|foreign[_ ]server|type|language|tablespace|parameter)s?$\")"
  : It accepts all that the rule which it replaces did.
  ? "grants.postgresql.crossplane.io/v1alpha1 .spec.forProvider.privileges[*]: new rule self == '' || self.matches(\"^(?i)(all( privileges)?|select|insert|update|delete|truncate|references|trigger|maintain|create|connect|temp|temporary|execute|usage|set|alter system)$\")"
  : It accepts all that the rule which it replaces did.
  ? "grants.postgresql.crossplane.io/v1alpha1 .spec.forProvider: new rule !has(self.objectType) || !self.objectType.matches('^(?i)(column)s?$') || !has(self.privileges) || size(self.?columns.orValue([])) > 0"
  : It accepts all that the rule which it replaces did.
  ? "grants.postgresql.crossplane.io/v1alpha1 .spec.forProvider: new rule !has(self.objectType) || !self.objectType.matches('^(?i)(column|foreign[_ ]data[_ ]wrapper|foreign[_ ]server|language|tablespace|parameter)s?$') || !has(self.privileges) || size(self.?objects.orValue([])) > 0"
  : It accepts all that the rule which it replaces did.
  ? "grants.postgresql.crossplane.io/v1alpha1 .spec.forProvider: new rule !has(self.objectType) || !self.objectType.matches('^(?i)(database|schema|column|foreign[_ ]data[_ ]wrapper|foreign[_ ]server|language|tablespace|parameter)s?$') || size(self.?except.orValue([])) == 0"
  : It restricts only a new field.
  ? "grants.postgresql.crossplane.io/v1alpha1 .spec.forProvider: new rule !has(self.objectType) || !self.objectType.matches('^(?i)(database|schema|table|sequence|function|procedure|routine|foreign[_ ]data[_ ]wrapper|foreign[_ ]server|type|language|tablespace|parameter)s?$') || size(self.?columns.orValue([])) == 0"
  : It accepts all that the rule which it replaces did.
  ? "grants.postgresql.crossplane.io/v1alpha1 .spec.forProvider: new rule !has(self.objectType) || !self.objectType.matches('^(?i)(language)s?$') || !has(self.privileges) || self.privileges.all(p, p.matches('^(?i)(ALL.*|USAGE)$'))"
  : It restricts only a new object type.
  ? "grants.postgresql.crossplane.io/v1alpha1 .spec.forProvider: new rule !has(self.objectType) || !self.objectType.matches('^(?i)(parameter)s?$') || !has(self.privileges) || self.privileges.all(p, p.matches('^(?i)(ALL.*|ALTER SYSTEM|SET)$'))"
  : It restricts only a new object type.
  ? "grants.postgresql.crossplane.io/v1alpha1 .spec.forProvider: new rule !has(self.objectType) || !self.objectType.matches('^(?i)(tablespace)s?$') || !has(self.privileges) || self.privileges.all(p, p.matches('^(?i)(ALL.*|CREATE)$'))"
  : It restricts only a new object type.
  ? "grants.postgresql.crossplane.io/v1alpha1 .spec.forProvider: new rule !has(self.objectType) || !self.objectType.matches('^(?i)(type)s?$') || !has(self.privileges) || self.privileges.all(p, p.matches('^(?i)(ALL.*|USAGE)$'))"
  : It restricts only a new object type.
  ? "grants.postgresql.crossplane.io/v1alpha1 .spec.initProvider.objectType: new rule self == '' || self.matches(\"^(?i)(database|schema|table|column|sequence|function|procedure|routine|foreign[_ ]data[_ ]wrapper|foreign[_ ]server|type|language|tablespace|parameter)s?$\")"
  : It accepts all that the rule which it replaces did.
  ? "grants.postgresql.crossplane.io/v1alpha1 .spec.initProvider.privileges[*]: new rule self == '' || self.matches(\"^(?i)(all( privileges)?|select|insert|update|delete|truncate|references|trigger|maintain|create|connect|temp|temporary|execute|usage|set|alter system)$\")"
  : It accepts all that the rule which it replaces did.
  ? "grants.postgresql.crossplane.io/v1alpha1 .spec: new rule self.?forProvider.?database.hasValue() || self.?forProvider.?databaseRef.hasValue() || self.?forProvider.?databaseSelector.hasValue() || self.?forProvider.?objectType.hasValue() && self.forProvider.objectType.matches(\"^(?i)(tablespace|parameter)s?$\") || self.?initProvider.?database.hasValue() || self.?initProvider.?databaseRef.hasValue() || self.?initProvider.?databaseSelector.hasValue() || self.?initProvider.?objectType.hasValue() && self.initProvider.objectType.matches(\"^(?i)(tablespace|parameter)s?$\")"
  : It accepts all that the rule which it replaces did.
  ? "grants.postgresql.m.crossplane.io/v1alpha1 .spec.forProvider.objectType: new rule self == '' || self.matches(\"^(?i)(database|schema|table|column|sequence|function|procedure|routine|foreign[_ ]data[_ ]wrapper|foreign[_ ]server|type|language|tablespace|parameter)s?$\")"
  : It accepts all that the rule which it replaces did.
  ? "grants.postgresql.m.crossplane.io/v1alpha1 .spec.forProvider.privileges[*]: new rule self == '' || self.matches(\"^(?i)(all( privileges)?|select|insert|update|delete|truncate|references|trigger|maintain|create|connect|temp|temporary|execute|usage|set|alter system)$\")"
  : It accepts all that the rule which it replaces did.
  ? "grants.postgresql.m.crossplane.io/v1alpha1 .spec.forProvider: new rule !has(self.objectType) || !self.objectType.matches('^(?i)(column)s?$') || !has(self.privileges) || size(self.?columns.orValue([])) > 0"
  : It accepts all that the rule which it replaces did.
  ? "grants.postgresql.m.crossplane.io/v1alpha1 .spec.forProvider: new rule !has(self.objectType) || !self.objectType.matches('^(?i)(column|foreign[_ ]data[_ ]wrapper|foreign[_ ]server|language|tablespace|parameter)s?$') || !has(self.privileges) || size(self.?objects.orValue([])) > 0"
  : It accepts all that the rule which it replaces did.
  ? "grants.postgresql.m.crossplane.io/v1alpha1 .spec.forProvider: new rule !has(self.objectType) || !self.objectType.matches('^(?i)(database|schema|column|foreign[_ ]data[_ ]wrapper|foreign[_ ]server|language|tablespace|parameter)s?$') || size(self.?except.orValue([])) == 0"
  : It restricts only a new field.
  ? "grants.postgresql.m.crossplane.io/v1alpha1 .spec.forProvider: new rule !has(self.objectType) || !self.objectType.matches('^(?i)(database|schema|table|sequence|function|procedure|routine|foreign[_ ]data[_ ]wrapper|foreign[_ ]server|type|language|tablespace|parameter)s?$') || size(self.?columns.orValue([])) == 0"
  : It accepts all that the rule which it replaces did.
  ? "grants.postgresql.m.crossplane.io/v1alpha1 .spec.forProvider: new rule !has(self.objectType) || !self.objectType.matches('^(?i)(language)s?$') || !has(self.privileges) || self.privileges.all(p, p.matches('^(?i)(ALL.*|USAGE)$'))"
  : It restricts only a new object type.
  ? "grants.postgresql.m.crossplane.io/v1alpha1 .spec.forProvider: new rule !has(self.objectType) || !self.objectType.matches('^(?i)(parameter)s?$') || !has(self.privileges) || self.privileges.all(p, p.matches('^(?i)(ALL.*|ALTER SYSTEM|SET)$'))"
  : It restricts only a new object type.
  ? "grants.postgresql.m.crossplane.io/v1alpha1 .spec.forProvider: new rule !has(self.objectType) || !self.objectType.matches('^(?i)(tablespace)s?$') || !has(self.privileges) || self.privileges.all(p, p.matches('^(?i)(ALL.*|CREATE)$'))"
  : It restricts only a new object type.
  ? "grants.postgresql.m.crossplane.io/v1alpha1 .spec.forProvider: new rule !has(self.objectType) || !self.objectType.matches('^(?i)(type)s?$') || !has(self.privileges) || self.privileges.all(p, p.matches('^(?i)(ALL.*|USAGE)$'))"
  : It restricts only a new object type.
  ? "grants.postgresql.m.crossplane.io/v1alpha1 .spec.initProvider.objectType: new rule self == '' || self.matches(\"^(?i)(database|schema|table|column|sequence|function|procedure|routine|foreign[_ ]data[_ ]wrapper|foreign[_ ]server|type|language|tablespace|parameter)s?$\")"
  : It accepts all that the rule which it replaces did.
  ? "grants.postgresql.m.crossplane.io/v1alpha1 .spec.initProvider.privileges[*]: new rule self == '' || self.matches(\"^(?i)(all( privileges)?|select|insert|update|delete|truncate|references|trigger|maintain|create|connect|temp|temporary|execute|usage|set|alter system)$\")"
  : It accepts all that the rule which it replaces did.
  ? "grants.postgresql.m.crossplane.io/v1alpha1 .spec: new rule self.?forProvider.?database.hasValue() || self.?forProvider.?databaseRef.hasValue() || self.?forProvider.?databaseSelector.hasValue() || self.?forProvider.?objectType.hasValue() && self.forProvider.objectType.matches(\"^(?i)(tablespace|parameter)s?$\") || self.?initProvider.?database.hasValue() || self.?initProvider.?databaseRef.hasValue() || self.?initProvider.?databaseSelector.hasValue() || self.?initProvider.?objectType.hasValue() && self.initProvider.objectType.matches(\"^(?i)(tablespace|parameter)s?$\")"
  : It accepts all that the rule which it replaces did.
  ? "replicationslots.postgresql.crossplane.io/v1alpha1 : new rule (!has(self.spec.forProvider.failover) ? true : has(oldSelf.spec.forProvider.failover) ? self.spec.forProvider.failover == oldSelf.spec.forProvider.failover : true) || (oldSelf.?status.?conditions.hasValue() && !oldSelf.?status.?atProvider.?id.hasValue())"
  : It restricts only a new field.
  ? "replicationslots.postgresql.crossplane.io/v1alpha1 : new rule (!has(self.spec.forProvider.twoPhase) ? true : has(oldSelf.spec.forProvider.twoPhase) ? self.spec.forProvider.twoPhase == oldSelf.spec.forProvider.twoPhase : true) || (oldSelf.?status.?conditions.hasValue() && !oldSelf.?status.?atProvider.?id.hasValue())"
  : It restricts only a new field.
  ? "replicationslots.postgresql.m.crossplane.io/v1alpha1 : new rule (!has(self.spec.forProvider.failover) ? true : has(oldSelf.spec.forProvider.failover) ? self.spec.forProvider.failover == oldSelf.spec.forProvider.failover : true) || (oldSelf.?status.?conditions.hasValue() && !oldSelf.?status.?atProvider.?id.hasValue())"
  : It restricts only a new field.
  ? "replicationslots.postgresql.m.crossplane.io/v1alpha1 : new rule (!has(self.spec.forProvider.twoPhase) ? true : has(oldSelf.spec.forProvider.twoPhase) ? self.spec.forProvider.twoPhase == oldSelf.spec.forProvider.twoPhase : true) || (oldSelf.?status.?conditions.hasValue() && !oldSelf.?status.?atProvider.?id.hasValue())"
  : It restricts only a new field.
  ? "roles.postgresql.crossplane.io/v1alpha1 .spec.forProvider: new rule !has(self.reassignOwnedTo) || self.reassignOwnedTo == '' || self.?skipReassignOwned.orValue(true)"
  : It restricts only a new field.
  ? "roles.postgresql.m.crossplane.io/v1alpha1 .spec.forProvider: new rule !has(self.reassignOwnedTo) || self.reassignOwnedTo == '' || self.?skipReassignOwned.orValue(true)"
  : It restricts only a new field.
  ? "roles.postgresql.crossplane.io/v1alpha1 .spec.forProvider: new rule !has(self.reassignOwnedTo) || !has(self.name) || self.name == '' || self.reassignOwnedTo != self.name"
  : It restricts only a new field.
  ? "roles.postgresql.m.crossplane.io/v1alpha1 .spec.forProvider: new rule !has(self.reassignOwnedTo) || !has(self.name) || self.name == '' || self.reassignOwnedTo != self.name"
  : It restricts only a new field.
commands: {}
go: {}
