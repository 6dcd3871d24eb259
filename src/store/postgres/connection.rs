//! One connection: pipelined batches, and a close that leaves nothing running on the server.

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use futures::{FutureExt, TryStreamExt, future, poll};
use tokio::sync::oneshot;
use tokio::time::timeout;
use tokio_postgres::config::SslMode;
use tokio_postgres::{AsyncMessage, Client, Config, SimpleQueryMessage};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::cancel::Canceller;
use super::failure::{Failure, Kind};
use super::url::Host;
use super::values::{self, Results};
use crate::store::database::Statement;

/// How long a dropped connection has to wind down. PgBouncer passes a cancellation on only while
/// the client that it names is connected.
const CLOSE_WITHIN: Duration = Duration::from_secs(2);

/// The pause before each cancellation. The server ignores one that overtakes its statement.
const CANCEL_PAUSES: [Duration; 3] =
    [Duration::from_millis(20), Duration::from_millis(200), Duration::from_millis(800)];

/// Those that hold any text. In another, one visitor's path could fail a whole batch of lookups.
const WHOLE_ENCODINGS: [&str; 2] = ["UTF8", "SQL_ASCII"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    Idle,
    InTransaction,
    /// A batch is under way, or failed. Closing cancels it.
    Cancellable,
    /// The same for a short write, which is left to the server's timeouts. A cancelled `BEGIN`
    /// would let the statements behind it commit one by one, and a cancelled `COMMIT` would show
    /// rows that a synchronous standby lacks.
    Writing,
}

/// What is sent in one round trip.
#[derive(Clone, Copy)]
pub struct Batch<'a> {
    /// Starts a transaction.
    pub opening: Option<&'a str>,
    pub statements: &'a [Statement],
    pub commit: bool,
    pub during: State,
}

pub struct Connection {
    client: Client,
    state: State,
    /// Tells the connection's task to end: by sending, if a statement is to be cancelled first.
    close: Option<oneshot::Sender<()>>,
}

impl Connection {
    pub async fn open(mut config: Config, host: &Host, mode: SslMode, tls: MakeRustlsConnect) -> Result<Self, Failure> {
        config.host(&host.name).port(host.port).ssl_mode(mode);
        if let Some(address) = host.address {
            config.hostaddr(address);
        }
        let (client, mut socket) = config.connect(tls.clone()).await.map_err(Failure::connecting)?;
        if let Some(encoding) = socket.parameter("server_encoding").filter(|name| !WHOLE_ENCODINGS.contains(name)) {
            let cause = format!("the database's encoding is {encoding}: create one with ENCODING 'UTF8'");
            return Err(Failure::new(Kind::Misconfigured, cause));
        }
        let (close, closed) = oneshot::channel();
        // Awaiting the socket itself would log every notice at info level.
        let drive = async move {
            while let Some(Ok(message)) = poll_fn(|cx| socket.poll_message(cx)).await {
                if let AsyncMessage::Notice(notice) = message {
                    tracing::debug!("Postgres says: {}", notice.message());
                }
            }
        };
        let canceller = Canceller { token: client.cancel_token(), host: host.clone(), tls };
        tokio::spawn(attend(drive, closed, canceller));
        Ok(Self { client, state: State::Idle, close: Some(close) })
    }

    pub fn is_reusable(&self) -> bool {
        self.state == State::Idle && !self.client.is_closed()
    }

    pub async fn is_read_only(&self) -> Result<bool, Failure> {
        let answer = self.client.simple_query("SHOW transaction_read_only").await?;
        Ok(answer
            .iter()
            .any(|message| matches!(message, SimpleQueryMessage::Row(row) if matches!(row.try_get(0), Ok(Some("on"))))))
    }

    /// After a failure, or if this is dropped early, the connection is only fit to be dropped.
    pub async fn exchange(&mut self, batch: Batch<'_>) -> Result<Results, Failure> {
        let in_transaction = batch.opening.is_some() || self.state == State::InTransaction;
        self.state = batch.during;
        let results = pipeline(&self.client, batch).await?;
        self.state = if in_transaction && !batch.commit { State::InTransaction } else { State::Idle };
        Ok(results)
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        if let (State::Cancellable, Some(close)) = (self.state, self.close.take()) {
            // The task is gone if the server closed first.
            let _ = close.send(());
        }
    }
}

/// Drives the socket, which ends by itself once the client is dropped and all answers are in.
async fn attend(drive: impl Future<Output = ()>, closed: oneshot::Receiver<()>, canceller: Canceller) {
    let mut drive = pin!(drive);
    let pauses = tokio::select! {
        biased;
        () = &mut drive => return,
        cancel = closed => if cancel.is_ok() { &CANCEL_PAUSES[..] } else { &[] },
    };
    let wind_down = async {
        for pause in pauses {
            if timeout(*pause, &mut drive).await.is_ok() {
                return;
            }
            // In a task, because it may have to outlast this connection.
            let _ = tokio::spawn(canceller.clone().cancel()).await;
        }
        drive.await;
    };
    let _ = timeout(CLOSE_WITHIN, wind_down).await;
}

async fn pipeline(client: &Client, batch: Batch<'_>) -> Result<Results, tokio_postgres::Error> {
    let control = |sql| async move { client.batch_execute(sql).await.map(|()| None) }.boxed();
    let mut requests = Vec::with_capacity(batch.statements.len() + 2);
    requests.extend(batch.opening.map(control));
    for Statement { sql, params } in batch.statements {
        let query = async move {
            let params: Vec<_> = params.iter().map(values::parameter).collect();
            client.query_typed_raw(sql, params).await?.try_collect().await.map(Some)
        };
        requests.push(query.boxed());
    }
    requests.extend(batch.commit.then(|| control("COMMIT")));

    // A request is sent by its first poll. One that cannot be encoded fails there, unseen by the
    // server, and must keep the `COMMIT` behind it from being sent.
    for request in &mut requests {
        if let Poll::Ready(answer) = poll!(&mut *request) {
            *request = future::ok(answer?).boxed();
        }
    }
    let mut results = Vec::with_capacity(batch.statements.len());
    for request in requests {
        results.extend(request.await?);
    }
    Ok(results)
}
