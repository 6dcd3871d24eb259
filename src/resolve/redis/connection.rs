//! The few commands that Waypost sends, on one server or across a cluster.

use std::sync::Arc;
use std::time::Duration;

use futures::future::try_join_all;
use redis::aio::{ConnectionLike, MultiplexedConnection};
use redis::cluster_async::ClusterConnection;
use redis::{Cmd, ErrorKind, RedisError, RedisResult, Value};

pub const TOO_SLOW: &str = "no answer within redis.timeout";

/// Enough keys for a probe to reach every primary of all but a very large cluster.
const CLUSTER_PROBE_KEYS: usize = 64;

pub enum Transport {
    Single(MultiplexedConnection),
    Cluster(ClusterConnection),
}

pub struct Connection {
    pub transport: Transport,
    pub prefix: Arc<str>,
}

impl Connection {
    pub async fn get(&self, keys: &[String]) -> RedisResult<Vec<Option<Vec<u8>>>> {
        // A command must stay within one slot of a cluster, and two keys rarely share one.
        let per_command = match self.transport {
            Transport::Single(_) => keys.len(),
            Transport::Cluster(_) => 1,
        };
        let commands = keys.chunks(per_command).map(|keys| self.command("MGET", keys));
        let mut values = Vec::with_capacity(keys.len());
        for reply in self.send(commands).await? {
            if let Value::Array(found) = reply.extract_error()? {
                values.extend(found.into_iter().map(|value| match value {
                    Value::BulkString(bytes) => Some(bytes),
                    _ => None,
                }));
            }
        }
        if values.len() != keys.len() {
            return Err((ErrorKind::UnexpectedReturnType, "MGET did not answer for every key").into());
        }
        Ok(values)
    }

    pub async fn put(&self, entries: &[(String, Vec<u8>)], ttl: Duration) -> RedisResult<()> {
        let ttl = u64::try_from(ttl.as_millis()).unwrap_or(u64::MAX);
        self.write(entries.iter().map(|(key, value)| {
            let mut set = self.command("SET", std::slice::from_ref(key));
            // Keys that were written together should not all expire together.
            set.arg(value.as_slice()).arg("PX").arg(ttl - rand::random_range(0..=ttl / 10));
            set
        }))
        .await
    }

    /// `None` if Redis takes no writes just now.
    pub async fn count(&self, key: &str, more: u64, window: Duration) -> RedisResult<Option<(u64, Duration)>> {
        let (key, milliseconds) = ([key.to_owned()], window.as_millis() as u64);
        let mut commands = ["SET", "INCRBY", "PTTL"].map(|name| self.command(name, &key));
        commands[0].arg(0).arg("PX").arg(milliseconds).arg("NX");
        commands[1].arg(more);
        let replies = match Value::Array(self.send(commands.into_iter()).await?).extract_error() {
            Err(error) if is_full_or_degraded(&error) => return Ok(None),
            replies => replies?,
        };
        let (_, count, left): (Value, u64, i64) = redis::from_redis_value(replies)?;
        // The key lapsed between the first two commands, and the second made it again without a TTL.
        if left == -1 {
            let mut expire = self.command("PEXPIRE", &key);
            expire.arg(milliseconds);
            self.write(std::iter::once(expire)).await?;
        }
        Ok(Some((count, u64::try_from(left).map_or(window, Duration::from_millis))))
    }

    /// A count and the time that it has left, if there is one.
    pub async fn counted(&self, key: &str) -> RedisResult<Option<(u64, Duration)>> {
        let commands = ["MGET", "PTTL"].map(|name| self.command(name, &[key.to_owned()]));
        let replies = Value::Array(self.send(commands.into_iter()).await?).extract_error()?;
        let ([count], left): ([Option<u64>; 1], i64) = redis::from_redis_value(replies)?;
        Ok(count.zip(u64::try_from(left).ok().map(Duration::from_millis)))
    }

    /// Whether Redis took every entry.
    pub async fn append(
        &self,
        key: &str,
        max_length: u64,
        entries: &[Vec<(&str, impl AsRef<str>)>],
        ttl: Duration,
    ) -> RedisResult<bool> {
        let key = [key.to_owned()];
        let mut commands = Vec::with_capacity(entries.len() + 1);
        for fields in entries {
            let add = commands.push_mut(self.command("XADD", &key)).arg("MAXLEN").arg("~").arg(max_length).arg("*");
            fields.iter().fold(add, |add, (name, value)| add.arg(*name).arg(value.as_ref()));
        }
        commands.push_mut(self.command("EXPIRE", &key)).arg(ttl.as_secs().max(1));
        let replies = self.send(commands.into_iter()).await?;
        match replies.into_iter().find_map(|reply| reply.extract_error().err()) {
            Some(error) if is_fatal(&error) => Err(error),
            refusal => Ok(refusal.is_none()),
        }
    }

    pub async fn ping(&self) -> RedisResult<()> {
        self.write(std::iter::once(redis::cmd("PING"))).await
    }

    /// Proves that our keys can be read and written here, and stores nothing.
    pub async fn probe(&self) -> RedisResult<()> {
        let count = match self.transport {
            // A cluster of one primary would take a single key, and then refuse every batch.
            Transport::Single(_) => 2,
            Transport::Cluster(_) => CLUSTER_PROBE_KEYS,
        };
        let keys: Vec<_> = (0..count).map(|index| format!("probe:{index}")).collect();
        let mut set = self.command("SET", &keys[..1]);
        set.arg(&["", "PX", "1", "XX"]);
        tokio::try_join!(self.get(&keys), self.write(std::iter::once(set))).map(drop)
    }

    fn command(&self, name: &str, keys: &[String]) -> Cmd {
        let bytes: usize = keys.iter().map(|key| self.prefix.len() + key.len()).sum();
        let mut command = Cmd::with_capacity(keys.len() + 1, name.len() + bytes);
        command.arg(name);
        let mut prefixed = String::from(&*self.prefix);
        for key in keys {
            prefixed.truncate(self.prefix.len());
            prefixed.push_str(key);
            command.arg(&prefixed);
        }
        command
    }

    async fn write(&self, commands: impl ExactSizeIterator<Item = Cmd>) -> RedisResult<()> {
        self.send(commands).await?.into_iter().try_for_each(|reply| match reply.extract_error() {
            Err(error) if !is_full_or_degraded(&error) => Err(error),
            _ => Ok(()),
        })
    }

    /// One round trip. A reply may itself be an error.
    async fn send(&self, commands: impl ExactSizeIterator<Item = Cmd>) -> RedisResult<Vec<Value>> {
        match &self.transport {
            Transport::Single(connection) => {
                let count = commands.len();
                let mut pipeline = redis::Pipeline::with_capacity(count);
                for command in commands {
                    pipeline.add_command(command);
                }
                connection.clone().req_packed_commands(&pipeline, 0, count).await
            }
            Transport::Cluster(connection) => {
                let mut replies = Vec::with_capacity(commands.len());
                for command in commands {
                    let mut connection = connection.clone();
                    replies.push(async move { connection.req_packed_command(&command).await });
                }
                try_join_all(replies).await
            }
        }
    }
}

/// Ways of refusing a write that leave what is already stored worth reading.
fn is_full_or_degraded(error: &RedisError) -> bool {
    matches!(error.code(), Some("OOM" | "MISCONF" | "NOREPLICAS"))
}

/// Whether only a new connection can help: this one is gone, or its server is now a replica.
pub fn is_fatal(error: &RedisError) -> bool {
    error.is_unrecoverable_error() || error.code() == Some("READONLY")
}

/// A server that does not know a command quotes its arguments, and those of `AUTH` are secret.
pub fn describe(error: &RedisError) -> String {
    let text = error.to_string();
    text.split(", with args").next().unwrap_or_default().to_owned()
}
