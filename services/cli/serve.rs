//! `serve`, `service` and `models`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use clap::{Args, Subcommand, ValueEnum};
use immunofuse_domain::Service;
use immunofuse_fusion::slides::TileModel;
use immunofuse_fusion::{Bundle, registry};
use immunofuse_gateway::Gateway;
use immunofuse_runtime::grpc::Host;
use immunofuse_runtime::{Store, Stores, Tenant, Trust, features, setting, shutdown_on_signal, telemetry};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::{example, output};

#[derive(Args)]
pub struct DataDir {
    /// Holds the file store, and Postgres too unless DATABASE_URL is set
    #[arg(long, value_name = "DIR", env = "IMMUNOFUSE_DATA_DIR", default_value = "immunofuse-data")]
    data_dir: PathBuf,
}

#[derive(Args)]
pub struct Shelf {
    /// Whose models they are
    #[arg(long, value_name = "NAME", default_value_t)]
    tenant: Tenant,
    #[command(flatten)]
    folder: DataDir,
}

#[derive(Args)]
pub struct Options {
    /// [default: 127.0.0.1:8080 for the gateway; ports 50050 to 50054 for the others, in the order listed]
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
    #[command(flatten)]
    folder: DataDir,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Name {
    Gateway,
    Fusion,
    Radiology,
    Pathology,
    Genomics,
    LabSeries,
}

#[derive(Subcommand)]
pub enum Models {
    /// Copy a trained model or tile model into the store. A running server offers it at once, or if its name is in
    /// use, once it is promoted
    Add {
        dir: PathBuf,
        /// What clients will call it [default: the folder's name]
        #[arg(long)]
        name: Option<String>,
        #[command(flatten)]
        shelf: Shelf,
    },
    /// Print the card of every version as JSON
    List(Shelf),
}

const GATEWAY_ADDRESS: &str = "127.0.0.1:8080";
const FUSION_ADDRESS: &str = "127.0.0.1:50050";

fn default_address(service: Service) -> String {
    format!("127.0.0.1:{}", 50051 + service as u16)
}

fn url_of(service: &str, default: &str) -> String {
    setting(&format!("IMMUNOFUSE_{}_URL", service.to_uppercase().replace('-', "_")))
        .unwrap_or_else(|| default.to_owned())
}

async fn bind(address: &str) -> anyhow::Result<TcpListener> {
    TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}; choose another --listen"))
}

impl Name {
    pub fn text(self) -> String {
        self.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
    }
}

impl Shelf {
    fn store(&self) -> anyhow::Result<Store> {
        Ok(Stores::open(&self.folder.data_dir)?.of(&self.tenant))
    }
}

impl Options {
    fn host(&self, trust: Trust) -> anyhow::Result<Host> {
        telemetry::start_metrics()?;
        Ok(Host { stores: Stores::open(&self.folder.data_dir)?, trust, shutdown: shutdown_on_signal()? })
    }
}

/// `name` is what traces call the process.
pub fn block_on(name: &str, command: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    let (_telemetry, runtime) = (telemetry::start(name)?, tokio::runtime::Runtime::new()?);
    let result = runtime.block_on(command);
    // An extraction that outlasted the grace period is abandoned; its job will run again.
    runtime.shutdown_timeout(Duration::from_millis(100));
    result
}

async fn run_gateway(options: &Options, fusion_url: &str, host: Host, show_example: bool) -> anyhow::Result<()> {
    let listener = bind(options.listen.as_deref().unwrap_or(GATEWAY_ADDRESS)).await?;
    let (data_dir, shutdown) = (&options.folder.data_dir, host.shutdown.clone());
    let started = shutdown.run_until_cancelled(Gateway::start(listener, data_dir.clone(), fusion_url, host)).await;
    let Some(gateway) = started.transpose()? else { return Ok(()) };
    let (url, folder) = (&gateway.url, std::path::absolute(data_dir)?);
    let mut banner = format!("immunofuse is listening on {url}, with its data in {}\n", folder.display());
    banner += &format!("Its console is at {url}/console\n");
    if let Some(key) = &gateway.new_admin_key {
        banner += &format!("\nThis is the admin API key. It is shown only this once:\n\n    {key}\n");
    }
    // The new key must be shown whatever becomes of the example.
    match show_example.then(|| example::request(data_dir, url)) {
        Some(Ok(request)) => {
            let key = gateway.new_admin_key.as_deref().unwrap_or("${IMMUNOFUSE_ADMIN_KEY:-$KEY}");
            let hint = if gateway.new_admin_key.is_some() { "" } else { ", with your key in IMMUNOFUSE_ADMIN_KEY" };
            banner += &format!(
                "\nTo score a synthetic patient, paste this into another terminal{hint}:\n\nKEY={key}\n{request}"
            );
        }
        Some(Err(error)) => eprintln!("warning: {error:#}"),
        None => {}
    }
    println!("{banner}");
    gateway.run().await
}

pub async fn everything(options: Options) -> anyhow::Result<()> {
    let (host, mut services, mut urls) = (options.host(Trust::private()?)?, JoinSet::new(), BTreeMap::new());
    let inner = Host { shutdown: CancellationToken::new(), ..host.clone() };
    for service in Service::ALL {
        let listener = bind("127.0.0.1:0").await?;
        urls.insert(service, listener.local_addr()?.to_string());
        services.spawn(features::serve(listener, service, crate::extractor(service), inner.clone()));
    }
    let listener = bind("127.0.0.1:0").await?;
    let fusion_url = listener.local_addr()?.to_string();
    services.spawn(immunofuse_fusion::service::serve(listener, move |service| urls[&service].clone(), inner.clone())?);
    // The gateway stops first, so that predictions in progress can finish.
    run_gateway(&options, &fusion_url, host, true).await?;
    inner.shutdown.cancel();
    Ok(services.join_all().await.into_iter().collect::<Result<(), _>>()?)
}

pub async fn one(name: Name, options: Options) -> anyhow::Result<()> {
    let host = options.host(Trust::from_settings(&options.folder.data_dir)?)?;
    let service = match name {
        Name::Gateway => return run_gateway(&options, &url_of("fusion", FUSION_ADDRESS), host, false).await,
        Name::Fusion => None,
        Name::Radiology => Some(Service::Radiology),
        Name::Pathology => Some(Service::Pathology),
        Name::Genomics => Some(Service::Genomics),
        Name::LabSeries => Some(Service::LabSeries),
    };
    let listener =
        bind(&options.listen.unwrap_or_else(|| service.map_or(FUSION_ADDRESS.into(), default_address))).await?;
    let address = listener.local_addr()?;
    host.trust.check(&address.ip().to_string())?;
    let banner = format!("{} is listening on {}://{address}", name.text(), host.trust.scheme());
    let Some(service) = service else {
        let url_of = |service: Service| url_of(service.name(), &default_address(service));
        let fusion = immunofuse_fusion::service::serve(listener, url_of, host)?;
        println!("{banner}");
        return Ok(fusion.await?);
    };
    println!("{banner}");
    Ok(features::serve(listener, service, crate::extractor(service), host).await?)
}

pub async fn models(command: Models) -> anyhow::Result<()> {
    match command {
        Models::Add { dir, name, shelf } => {
            let name = name.unwrap_or_else(|| dir.file_name().unwrap_or_default().to_string_lossy().into_owned());
            let place = shelf.folder.data_dir.display();
            if dir.join(TileModel::MANIFEST_FILE).exists() {
                let model = TileModel::read(&dir)?;
                registry::add_tile_model(&shelf.store()?, &name, &model).await?;
                println!("added the tile model {name} to {place}");
            } else {
                let (bundle, store) = (Bundle::read(&dir)?, shelf.store()?);
                registry::add(&store, &name, &bundle).await?;
                println!("added {name}, version {}, to {place}", bundle.version());
                let first = registry::cards(&store).await?.into_iter().find(|card| card.name == name);
                if first.is_some_and(|first| first.version != bundle.version()) {
                    println!("it serves once it is promoted, at /v1/models/{name}/promotions");
                }
            }
        }
        Models::List(shelf) => output::print_json(&registry::cards(&shelf.store()?).await?)?,
    }
    Ok(())
}
