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
commands: {}
go: {}
