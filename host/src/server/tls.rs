//! The listener's certificate, reloaded when its files change.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use parking_lot::RwLock;
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;

use crate::policy::TlsFiles;

const RELOAD: Duration = Duration::from_millis(500);

type Pems = [Vec<u8>; 2];

pub struct Certificate(RwLock<(Pems, TlsAcceptor)>);

impl Certificate {
    pub async fn start(files: TlsFiles) -> anyhow::Result<Arc<Self>> {
        let pems = read(&files).await?;
        let this = Arc::new(Self(RwLock::new((pems.clone(), acceptor(&files, &pems)?))));
        let certificate = this.clone();
        tokio::spawn(super::reload::every(RELOAD, "the TLS certificate", move || {
            let (certificate, files) = (certificate.clone(), files.clone());
            async move {
                let pems = read(&files).await?;
                if pems != certificate.0.read().0 {
                    // Between the writes of the two files, the key does not fit and the old pair stays.
                    *certificate.0.write() = (pems.clone(), acceptor(&files, &pems)?);
                    tracing::info!("the TLS certificate changed");
                }
                Ok(())
            }
        }));
        Ok(this)
    }

    pub fn acceptor(&self) -> TlsAcceptor {
        self.0.read().1.clone()
    }
}

async fn read(files: &TlsFiles) -> anyhow::Result<Pems> {
    let read = async |path: &std::path::Path| {
        tokio::fs::read(path).await.with_context(|| format!("cannot read {}", path.display()))
    };
    Ok([read(&files.certificate).await?, read(&files.key).await?])
}

fn acceptor(files: &TlsFiles, [chain, key]: &Pems) -> anyhow::Result<TlsAcceptor> {
    let build = || {
        let chain = CertificateDer::pem_slice_iter(chain).collect::<Result<_, _>>()?;
        let builder = ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
        let builder = builder.with_safe_default_protocol_versions()?.with_no_client_auth();
        anyhow::Ok(builder.with_single_cert(chain, PrivateKeyDer::from_pem_slice(key)?)?)
    };
    let (certificate, key) = (files.certificate.display(), files.key.display());
    let mut config =
        build().with_context(|| format!("{certificate} and {key} are not a PEM certificate and its key"))?;
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    Ok(Arc::new(config).into())
}
