//! A certificate authority for tests.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::{Program, Server, run};

/// An authority and what it has issued, in files that the test servers can read. Its own are `ca.pem` and `ca.key`.
pub struct Authority(Server);

impl Authority {
    /// Makes a self-signed authority, whose certificate is also one for `localhost`.
    pub fn create() -> Self {
        let authority = Self(Server::new("authority"));
        fs::set_permissions(authority.0.folder(), PermissionsExt::from_mode(0o755)).unwrap();
        authority.openssl(&format!(
            "req -x509 {NEW_KEY} -days 2 -subj /CN=authority -keyout ca.key -out ca.pem -addext subjectAltName=DNS:localhost"
        ));
        authority
    }

    /// Makes `NAME.pem` and `NAME.key` for the common name `name`, and for `hosts` such as `DNS:a,IP:127.0.0.1`.
    pub fn issue(&self, name: &str, hosts: &str) {
        self.openssl(&format!(
            "req -x509 {NEW_KEY} -days 2 -subj /CN={name} -keyout {name}.key -out {name}.pem -CA ca.pem -CAkey ca.key \
             -sha384 -addext subjectAltName={hosts} -addext basicConstraints=CA:FALSE"
        ));
    }

    /// As [`issue`](Self::issue), in X.509 version 1, which has no room for hosts.
    pub fn issue_version_1(&self, name: &str) {
        self.openssl(&format!(
            "req -new {NEW_KEY} -subj /CN={name} -keyout {name}.key -out {name}.csr"
        ));
        let sign = format!("-in {name}.csr -days 2 -out {name}.pem -CA ca.pem -CAkey ca.key");
        self.openssl(&format!("x509 -req {sign}"));
        // From 3.2 on, OpenSSL must be asked for it.
        if !self
            .openssl(&format!("x509 -in {name}.pem -noout -text"))
            .contains("Version: 1")
        {
            self.openssl(&format!("req -x509v1 -config /dev/null {sign}"));
        }
    }

    /// Where one of its files is.
    pub fn path(&self, file: &str) -> String {
        self.0.folder().join(file).display().to_string()
    }

    fn openssl(&self, arguments: &str) -> String {
        run(self
            .0
            .unprivileged(Program::OPENSSL.path())
            .args(arguments.split(' ')))
    }
}

const NEW_KEY: &str = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
