use std::path::PathBuf;

use anyhow::{Context, ensure};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};

/// Trusts the system's certificate authorities, and those in the given PEM files.
pub fn client_tls(extra: &[PathBuf]) -> anyhow::Result<ClientConfig> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    for file in extra {
        let mut add = || {
            let certificates = CertificateDer::pem_file_iter(file)?.collect::<Result<Vec<_>, _>>()?;
            ensure!(!certificates.is_empty(), "it holds no PEM certificate");
            certificates.into_iter().try_for_each(|certificate| Ok(roots.add(certificate)?))
        };
        add().with_context(|| format!("cannot use {} as a certificate authority", file.display()))?;
    }
    let builder = ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    Ok(builder.with_safe_default_protocol_versions()?.with_root_certificates(roots).with_no_client_auth())
}
