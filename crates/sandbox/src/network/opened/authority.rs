//! The certificate authority with which the proxy answers in a host's name. Its key is made for one
//! command, and is only ever in its supervisor's memory.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex};

use glassbox_sys::lock::locked;
use jiff::{Span, Timestamp, tz::TimeZone};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose,
};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore, ServerConfig};

pub const HTTP_1: &[u8] = b"http/1.1";
const MOST_HOSTS: usize = 256;

pub struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    /// Those that the host trusts.
    pub roots: Vec<CertificateDer<'static>>,
    by_host: Mutex<HashMap<String, Arc<ServerConfig>>>,
    client: Mutex<Option<Arc<ClientConfig>>>,
}

fn parameters(names: Vec<String>, common_name: &str) -> Result<CertificateParams, rcgen::Error> {
    let mut parameters = CertificateParams::new(names)?;
    let today = Timestamp::now().to_zoned_datetime(TimeZone::UTC).date();
    let day = |days: i32| {
        let date = today.saturating_add(Span::new().days(days));
        rcgen::date_time_ymd(
            date.year().into(),
            date.month().cast_unsigned(),
            date.day().cast_unsigned(),
        )
    };
    (parameters.not_before, parameters.not_after) = (day(-2), day(360));
    parameters.distinguished_name.push(DnType::CommonName, common_name);
    Ok(parameters)
}

impl Authority {
    pub fn new() -> io::Result<Self> {
        let name = format!("Glassbox {}", hex::encode(glassbox_model::random::<8>()?));
        let issuer = parameters(Vec::new(), &name).and_then(|mut parameters| {
            parameters.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
            parameters.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
            CertifiedIssuer::self_signed(parameters, KeyPair::generate()?)
        });
        let (by_host, client) = Default::default();
        Ok(Self {
            issuer: issuer.map_err(io::Error::other)?,
            roots: super::trust::hosts_roots(),
            by_host,
            client,
        })
    }

    pub fn certificate(&self) -> &CertificateDer<'static> {
        self.issuer.der()
    }

    /// For answering as `host`.
    pub fn server(&self, host: &str) -> io::Result<Arc<ServerConfig>> {
        let mut by_host = locked(&self.by_host);
        if let Some(known) = by_host.get(host) {
            return Ok(known.clone());
        }
        // A client that means `localhost` may say only its address.
        let is_loopback = host.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback());
        let names =
            [host.into()].into_iter().chain(is_loopback.then(|| "localhost".into())).collect();
        let signed = parameters(names, "Glassbox proxy").and_then(|mut parameters| {
            parameters.use_authority_key_identifier_extension = true;
            parameters.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
            let key = KeyPair::generate()?;
            Ok((parameters.signed_by(&key, &self.issuer)?, key))
        });
        let (certificate, key) = signed.map_err(io::Error::other)?;
        let key = PrivateKeyDer::Pkcs8(key.serialize_der().into());
        let builder = ServerConfig::builder_with_provider(super::provider())
            .with_safe_default_protocol_versions();
        let config = builder.and_then(|it| {
            it.with_no_client_auth().with_single_cert(vec![certificate.into()], key)
        });
        let mut config = config.map_err(io::Error::other)?;
        config.alpn_protocols = vec![HTTP_1.into()];
        if by_host.len() >= MOST_HOSTS {
            by_host.clear();
        }
        Ok(by_host.entry(host.into()).or_insert(config.into()).clone())
    }

    /// For connecting to the real host.
    pub fn client(&self) -> io::Result<Arc<ClientConfig>> {
        let mut client = locked(&self.client);
        if let Some(known) = &*client {
            return Ok(known.clone());
        }
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(self.roots.iter().cloned());
        let verifier = super::verifier::Verifier::new(roots, self.roots.clone())?;
        let builder = ClientConfig::builder_with_provider(super::provider())
            .with_safe_default_protocol_versions();
        let builder = builder
            .map_err(io::Error::other)?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = builder.with_no_client_auth();
        config.alpn_protocols = vec![HTTP_1.into()];
        Ok(client.insert(config.into()).clone())
    }
}
