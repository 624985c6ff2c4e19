//! Resolves a name once, drops the addresses that may not be reached, and dials only what is left.

use std::convert::Infallible;
use std::future::ready;
use std::io;
use std::net::{IpAddr, SocketAddr, UdpSocket};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use http::Uri;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio::sync::Semaphore;
use tower::{ServiceExt, service_fn};

use super::{Egress, Failure, Refusal};
use crate::policy::Reach;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

#[async_trait]
pub trait Resolver: Send + Sync {
    async fn resolve(&self, name: &str) -> io::Result<Vec<IpAddr>>;
}

pub struct SystemResolver;

#[async_trait]
impl Resolver for SystemResolver {
    async fn resolve(&self, name: &str) -> io::Result<Vec<IpAddr>> {
        Ok(tokio::net::lookup_host((name, 0)).await?.map(|address| address.ip()).collect())
    }
}

/// A lookup holds a thread and cannot be canceled, so it keeps one of `lookups` until it really ends.
pub async fn connect(
    egress: Arc<Egress>,
    lookups: Arc<Semaphore>,
    reach: Reach,
    uri: Uri,
) -> Result<TokioIo<TcpStream>, Failure> {
    let (permit, checker, asked) = (lookups.acquire_owned().await, egress.clone(), uri.clone());
    let lookup = egress.runtime.spawn(async move { (checker.checked_addresses(reach, &asked).await, permit).0 });
    let addresses = lookup.await.map_err(|_| Failure::Unresolved)??;
    // The library's connector races IPv6 and IPv4. All that it can learn from this resolver was checked.
    let checked = service_fn(move |_| ready(Ok::<_, Infallible>(addresses.clone().into_iter())));
    let mut connector = HttpConnector::new_with_resolver(checked);
    connector.enforce_http(false);
    connector.set_nodelay(true);
    connector.set_connect_timeout(Some(CONNECT_TIMEOUT));
    let dial = tokio_util::task::AbortOnDropHandle::new(egress.runtime.spawn(connector.oneshot(uri)));
    let dialled = dial.await.map_err(|stopped| Failure::Unreachable(stopped.to_string()))?;
    dialled.map_err(|error| Failure::Unreachable(super::outlet::root_cause(&error).to_string()))
}

impl Egress {
    async fn checked_addresses(&self, reach: Reach, uri: &Uri) -> Result<Vec<SocketAddr>, Failure> {
        let host = uri.host().unwrap_or_default();
        let port = uri.port_u16().unwrap_or(if uri.scheme_str() == Some("https") { 443 } else { 80 });
        let mut addresses = match host.trim_matches(['[', ']']).parse() {
            Ok(literal) => vec![literal],
            Err(_) => self.resolver.resolve(host).await.map_err(|_| Failure::Unresolved)?,
        };
        addresses.retain(|address| !self.is_own_listener(*address, port));
        if addresses.is_empty() {
            return Err(Failure::Refused(Refusal::new("no rule reaches the host's own listener")));
        }
        let is_private = addresses.iter().any(|address| Reach::Private.admits(*address));
        addresses.retain(|address| reach.admits(*address));
        if addresses.is_empty() {
            let remedy = if is_private { "private = true  # in the rule for this URL\n" } else { "" };
            let reason = format!("{host} resolves to no address that the rule allows");
            return Err(Failure::Refused(Refusal { reason, remedy: remedy.into() }));
        }
        Ok(addresses.into_iter().map(|address| SocketAddr::new(address, port)).collect())
    }

    fn is_own_listener(&self, address: IpAddr, port: u16) -> bool {
        let Some(own) = self.own_listener.filter(|own| own.port() == port) else { return false };
        let address = address.to_canonical();
        // Only an address of this machine can be bound.
        let is_local = || address.is_loopback() || UdpSocket::bind((address, 0)).is_ok();
        address == own.ip().to_canonical() || address.is_unspecified() || (own.ip().is_unspecified() && is_local())
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;
    use crate::egress::{Outlet, Permit, client_tls, full_body};
    use crate::policy::Target;

    struct Fixed(Vec<IpAddr>, Arc<AtomicUsize>);

    #[async_trait]
    impl Resolver for Fixed {
        async fn resolve(&self, _: &str) -> io::Result<Vec<IpAddr>> {
            self.1.fetch_add(1, Ordering::SeqCst);
            Ok(self.0.clone())
        }
    }

    fn resolving_to(addresses: &[&str], own_listener: Option<&str>) -> (Egress, Arc<AtomicUsize>) {
        let lookups = Arc::new(AtomicUsize::new(0));
        let resolver = Box::new(Fixed(addresses.iter().map(|text| text.parse().unwrap()).collect(), lookups.clone()));
        let (tls, runtime) = (client_tls(&[]).unwrap(), tokio::runtime::Handle::current());
        (
            Egress {
                tls,
                resolver,
                own_listener: own_listener.map(|text| text.parse().unwrap()),
                runtime,
                canned: None,
            },
            lookups,
        )
    }

    #[tokio::test]
    async fn only_allowed_addresses_are_left_to_dial() {
        let (egress, _) = resolving_to(&["10.0.0.1", "169.254.169.254", "93.184.216.34", "::1"], None);
        let left = async |reach| {
            let addresses = egress.checked_addresses(reach, &Uri::from_static("https://mixed.test/")).await.unwrap();
            addresses.iter().map(SocketAddr::to_string).collect::<Vec<_>>()
        };
        assert_eq!(left(Reach::Public).await, ["93.184.216.34:443"]);
        assert_eq!(left(Reach::Private).await, ["10.0.0.1:443", "93.184.216.34:443", "[::1]:443"]);
        assert_eq!(left(Reach::Loopback).await, ["[::1]:443"]);
    }

    #[tokio::test]
    async fn no_spelling_reaches_the_own_listener() {
        for (listener, same) in
            [("127.0.0.1:81", "::ffff:127.0.0.1"), ("127.0.0.1:81", "0.0.0.0"), ("[::]:81", "127.0.0.9")]
        {
            let (egress, _) = resolving_to(&[same], Some(listener));
            let reach = Reach::Exactly(same.parse().unwrap());
            assert!(egress.checked_addresses(reach, &Uri::from_static("http://self.test:81/")).await.is_err());
            assert!(egress.checked_addresses(reach, &Uri::from_static("http://self.test:82/")).await.is_ok());
        }
    }

    #[tokio::test]
    async fn a_pooled_connection_does_not_lend_its_permission() {
        let server = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://rebound.test:{}/", server.local_addr().unwrap().port());
        let requests = Arc::new(AtomicUsize::new(0));
        let seen = requests.clone();
        tokio::spawn(async move {
            let (mut connection, _) = server.accept().await.unwrap();
            while connection.read(&mut [0; 4096]).await.unwrap() > 0 {
                seen.fetch_add(1, Ordering::SeqCst);
                connection.write_all(b"HTTP/1.1 204 No Content\r\n\r\n").await.unwrap();
            }
        });
        let (egress, lookups) = resolving_to(&["127.0.0.1"], None);
        let outlet = Outlet::new(Arc::new(egress));
        let send = async |reach| {
            let permit = Permit { method: http::Method::GET, target: Target::parse(&url).unwrap(), reach };
            outlet.send(&permit, &[], http::HeaderMap::new(), full_body("")).await.map(|response| response.status())
        };

        assert_eq!(send(Reach::Private).await.unwrap(), 204);
        assert_eq!(lookups.load(Ordering::SeqCst), 1);
        let Err(Failure::Refused(refusal)) = send(Reach::Public).await else { panic!("not refused") };
        assert!(refusal.remedy.contains("private = true"));
        assert_eq!(requests.load(Ordering::SeqCst), 1);
    }
}
