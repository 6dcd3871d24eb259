//! Links' passwords, hashed by Argon2id on threads that serve no visitor.

use argon2::{Algorithm, Argon2, Params, PasswordHash, PasswordHasher, PasswordVerifier};
use tokio::sync::{Semaphore, SemaphorePermit};
use unicode_normalization::UnicodeNormalization;

pub const MAX_PASSWORD_BYTES: usize = 1024;

/// Each takes 19 MB and some 30 ms of a core.
static TURNS: Semaphore = Semaphore::const_new(2);

/// Whether a hash from outside is one that checking a visitor's password can afford.
pub fn is_affordable(hash: &str) -> bool {
    let is_cheap = |params: Params| {
        params.m_cost() <= Params::DEFAULT_M_COST
            && params.t_cost() <= Params::DEFAULT_T_COST
            && params.p_cost() <= Params::DEFAULT_P_COST
    };
    PasswordHash::new(hash).is_ok_and(|hash| {
        hash.algorithm == Algorithm::Argon2id.ident()
            && hash.hash.is_some()
            && Params::try_from(&hash).is_ok_and(is_cheap)
    })
}

/// The right to work on one password.
pub struct Turn(SemaphorePermit<'static>);

impl Turn {
    pub async fn wait() -> Self {
        Self(TURNS.acquire().await.expect("it is never closed"))
    }

    pub async fn hash(self, password: &str) -> Option<String> {
        self.run(password, |password| Argon2::default().hash_password(password).ok().map(|hash| hash.to_string()))
            .await?
    }

    pub async fn verify(self, password: &str, hash: String) -> bool {
        let verify = move |password: &[u8]| {
            PasswordHash::new(&hash).is_ok_and(|hash| Argon2::default().verify_password(password, &hash).is_ok())
        };
        self.run(password, verify).await.unwrap_or(false)
    }

    /// The turn ends with the work, and not with a caller that gives up.
    async fn run<T: Send + 'static>(self, password: &str, work: impl FnOnce(&[u8]) -> T + Send + 'static) -> Option<T> {
        // Keyboards differ in how they spell an accent.
        let password: String = password.nfc().collect();
        tokio::task::spawn_blocking(move || (work(password.as_bytes()), self.0).0).await.ok()
    }
}
