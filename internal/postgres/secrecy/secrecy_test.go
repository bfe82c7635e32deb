package secrecy

import "testing"

func TestNamesThatSeemSecret(t *testing.T) {
	for name, want := range map[string]bool{
		"sslpassword": true, "api_key": true, "app.jwt_secret": true, "app.secret_key_base": true, "app.encryption_key_v2": true, "auth_token2": true,
		"work_mem": false, "password_required": false, "keepalives": false, "password_encryption": false, "monkey": false,
	} {
		if SeemsSecret(name, "x") != want {
			t.Errorf("%s: want %t", name, want)
		}
	}
}

func TestTextsThatHoldALogin(t *testing.T) {
	for text, want := range map[string]bool{
		"dblink_connect('host=h password=x')":               true,
		"dblink_connect('password=x host=h')":               true,
		"dblink_connect('host=h password=''x''')":           true,
		"dblink_connect('password=''x y'' dbname=d')":       true,
		"postgres://u:x@h/d":                                true,
		"format('host=h password=%s', p)":                   false,
		"'host=h password=' || p":                           false,
		"UPDATE users SET password=crypt(p) WHERE name='a'": false,
	} {
		if HoldsLogin(text) != want {
			t.Errorf("%s: want %t", text, want)
		}
	}
}
