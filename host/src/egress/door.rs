//! The way out for all of one turn's requests: its own, and those to peers, tools and models.

use std::future::ready;
use std::sync::Arc;

use async_trait::async_trait;
use http::{HeaderMap, HeaderValue, Method, Request, Response, header};
use http_body::Body as _;
use http_body_util::BodyExt;
use tower::{ServiceExt, service_fn};
use tower_http::decompression::Decompression;

use super::blanking::Blanker;
use super::meter::{Budget, Meter};
use super::outlet::failure;
use super::secrets::{Holder, Secrets};
use super::{Body, Failure, Outlet, Permit, Refusal};
use crate::ids::Name;
use crate::policy::{Grant, HttpRule, Target, is_steering};

/// What an audit record keeps of a URL.
pub(super) const MAX_AUDITED_URL: usize = 500;

/// The turn on whose behalf requests are sent.
#[async_trait]
pub trait Sponsor: Send + Sync {
    /// Returns once the task is on disk and, unless the request is `harmless` to repeat, its intent too.
    async fn before_sending(&self, harmless: bool) -> Result<(), Failure>;

    async fn secret(&self, holder: Holder, name: &Name) -> Result<Option<String>, Failure>;

    /// `request` is the method and the URL, without its query.
    async fn refused(&self, request: &str, refusal: &Refusal);

    /// An error ends the turn.
    fn spend(&self, budget: Budget, amount: u64) -> Result<(), Failure>;
}

/// Which rules a request goes out under.
#[derive(Clone)]
pub enum Way {
    /// The grant's `[[http]]` tables.
    Http,
    /// That of a peer, a tool server or a model. The host writes these requests, and the guest does not.
    Service(Arc<HttpRule>, Holder),
}

pub struct Door {
    grant: Arc<Grant>,
    outlet: Arc<Outlet>,
    sponsor: Arc<dyn Sponsor>,
    meter: Arc<Meter>,
}

impl Door {
    pub fn new(grant: Arc<Grant>, outlet: Arc<Outlet>, sponsor: Arc<dyn Sponsor>) -> Self {
        Self { meter: Arc::new(Meter::new(&grant.limits, sponsor.clone())), grant, outlet, sponsor }
    }

    /// Counts a call that stays on this host. It is under way until the returned place is dropped.
    pub fn count_local(&self, size: usize) -> Result<impl Send + use<>, Failure> {
        self.meter.spend(Budget::Requests, 1)?;
        self.meter.spend(Budget::Traffic, size)?;
        self.meter.begin()
    }

    /// The request counts from this call, and not from when its future is first polled.
    pub fn send(
        self: &Arc<Self>,
        way: Way,
        method: Method,
        url: &str,
        headers: HeaderMap,
        body: Body,
    ) -> impl Future<Output = Result<Response<Body>, Failure>> + Send + use<> {
        let admitted = self.meter.spend(Budget::Requests, 1).and_then(|()| {
            let place = self.meter.begin()?;
            // A body of known size is already in the host's memory, so it is paid for at once.
            let (known, body) = match body.size_hint().exact() {
                Some(size) => (size as usize, body),
                None => (0, self.meter.count(body, None)),
            };
            self.meter.spend(Budget::Traffic, url.len() + size_of_headers(&headers) + known)?;
            Ok((place, body))
        });
        // What is no URL at all is a slip. A URL that hides something is worth the operator's notice.
        let target = Target::parse(url).map_err(|problem| {
            match url::Url::parse(&url[..url.floor_char_boundary(MAX_AUDITED_URL)]) {
                Ok(_) => Failure::Refused(Refusal::new(problem)),
                Err(_) => Failure::Invalid(problem),
            }
        });
        let this = self.clone();
        async move {
            let (place, body) = admitted?;
            let url = target.as_ref().map_or("(a malformed URL)", Target::without_query);
            let request = format!("{method:.20} {url:.MAX_AUDITED_URL$}", method = method.as_str());
            match async { this.exchange(&way, method, target?, headers, body).await }.await {
                Ok(response) => Ok(response.map(|body| this.meter.count(body, Some(place)))),
                Err(Failure::Refused(refusal)) => {
                    this.sponsor.refused(&request, &refusal).await;
                    Err(Failure::Refused(refusal))
                }
                Err(other) => Err(other),
            }
        }
    }

    async fn exchange(
        &self,
        way: &Way,
        method: Method,
        target: Target,
        own: HeaderMap,
        body: Body,
    ) -> Result<Response<Body>, Failure> {
        // The host deletes only its own sessions.
        let harmless = method.is_safe() || (method == Method::DELETE && matches!(way, Way::Service(..)));
        let (permit, rule) = match way {
            Way::Http => Permit::under_grant(&self.grant, method, target),
            Way::Service(rule, _) => Permit::under_rule(rule, method, target),
        }
        .map_err(Failure::Refused)?;
        let wanted = match way {
            Way::Service(rule, Holder::Operator) => (Holder::Operator, rule.secrets().cloned().collect()),
            _ => (Holder::Tenant, self.grant.secrets().cloned().collect()),
        };
        let secrets = self.outlet.secrets.get(wanted, &*self.sponsor).await?;
        let headers = outgoing_headers(&own, rule, secrets.as_deref())?;
        let fill = |(name, value): (_, _)| Ok((String::as_str(name), Secrets::fill(secrets.as_deref(), value)?));
        let query = rule.query.iter().map(fill).collect::<Result<Vec<_>, Failure>>()?;

        self.sponsor.before_sending(harmless).await?;
        let response = self.outlet.send(&permit, &query, headers, body).await?;
        self.meter.spend(Budget::Traffic, size_of_headers(response.headers()))?;
        match secrets {
            // Under any rule, since a server may keep a secret from one request and show it in another.
            Some(secrets) => blanked(response, &secrets.blanker).await,
            None => Ok(response),
        }
    }
}

fn size_of_headers(headers: &HeaderMap) -> usize {
    headers.iter().map(|(name, value)| name.as_str().len() + value.len()).sum()
}

fn outgoing_headers(own: &HeaderMap, rule: &HttpRule, secrets: Option<&Secrets>) -> Result<HeaderMap, Failure> {
    let is_dropped = |header: &http::HeaderName| {
        let name = header.as_str().replace('_', "-");
        is_steering(header)
            || rule.headers.iter().any(|(set, _)| set.as_str().replace('_', "-") == name)
            // Ranges would fetch an echoed secret in pieces too small to recognise.
            || (secrets.is_some() && name.ends_with("range") && name != "content-range")
    };
    let kept = own.iter().filter(|(name, _)| !is_dropped(name));
    let mut headers: HeaderMap = kept.map(|(name, value)| (name.clone(), value.clone())).collect();
    if secrets.is_some() {
        headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
    }
    headers.entry(header::USER_AGENT).or_insert(HeaderValue::from_static("agentyard"));
    for (name, template) in &rule.headers {
        let value = HeaderValue::try_from(Secrets::fill(secrets, template)?);
        let mut value =
            value.map_err(|_| Failure::Refused(Refusal::new(format!("the value of {name} is not valid"))))?;
        value.set_sensitive(true);
        headers.insert(name, value);
    }
    Ok(headers)
}

/// Decompresses first, if the server compressed although it was asked not to.
async fn blanked(response: Response<Body>, blanker: &Blanker) -> Result<Response<Body>, Failure> {
    let unreadable = || Failure::Broken("the response has an encoding in which secrets cannot be blanked".into());
    let encodings =
        |headers: &HeaderMap, name, plain: &str| headers.get_all(name).iter().filter(|v| *v != plain).count();
    if encodings(response.headers(), header::CONTENT_ENCODING, "identity") > 1
        || encodings(response.headers(), header::TRANSFER_ENCODING, "chunked") > 0
    {
        return Err(unreadable());
    }
    // The library decodes responses only as a service's layer.
    let mut response = Some(response);
    let received = service_fn(|_: Request<()>| ready(response.take().ok_or_else(unreadable)));
    let (head, body) = Decompression::new(received).oneshot(Request::new(())).await?.into_parts();
    if encodings(&head.headers, header::CONTENT_ENCODING, "identity") > 0 {
        return Err(unreadable());
    }
    let mut response = Response::new(blanker.body(body.map_err(|error| failure(&*error, false)).boxed_unsync()));
    *response.status_mut() = head.status;
    *response.headers_mut() = blanker.headers(&head.headers);
    Ok(response)
}
