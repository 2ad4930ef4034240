//! One connection's messages, and its simple queries.

use std::io;
use std::ops::Range;

use bytes::{Buf, Bytes, BytesMut};
use outbox_broker::error::printable;
use outbox_runtime::DatabaseError;
use postgres_protocol::message::frontend;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use crate::record::{Cells, Record};

/// A row keeps the chunk that it was read into.
const CHUNK: usize = 16 * 1024;
/// The most that the server can send as a row, and the most that is taken as anything else.
const MAX_ROW: usize = 1 << 30;
const MAX_OTHER: usize = 1 << 20;

pub(crate) trait Socket: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Socket for T {}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Fault {
    #[error("{message}")]
    Server { code: String, message: String },
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("{0}")]
    Handshake(String),
    /// The settings do not allow to go on.
    #[error("{0}")]
    Refused(String),
    #[error("its answer does not follow PostgreSQL's protocol")]
    Protocol,
}

impl Fault {
    /// The SQLSTATE.
    pub fn code(&self) -> Option<&str> {
        if let Self::Server { code, .. } = self {
            Some(code)
        } else {
            None
        }
    }

    pub fn into_database_error(self) -> DatabaseError {
        DatabaseError::new(self.code().map(str::to_owned), self)
    }
}

impl From<bytes::TryGetError> for Fault {
    fn from(_: bytes::TryGetError) -> Self {
        Self::Protocol
    }
}

/// After a fault, or a call that was dropped, it is of no further use, unless a method says otherwise.
pub(crate) struct Connection {
    socket: Box<dyn Socket>,
    input: BytesMut,
}

impl Connection {
    pub(crate) fn new(socket: Box<dyn Socket>) -> Self {
        Self {
            socket,
            input: BytesMut::new(),
        }
    }

    pub async fn send(
        &mut self,
        write: impl FnOnce(&mut BytesMut) -> io::Result<()>,
    ) -> Result<(), Fault> {
        let mut message = BytesMut::new();
        write(&mut message)?;
        self.socket.write_all(&message).await?;
        Ok(self.socket.flush().await?)
    }

    /// The next message's tag and body. A call that is dropped loses nothing.
    pub async fn receive(&mut self) -> Result<(u8, Bytes), Fault> {
        loop {
            let mut wanted = 5;
            if let [tag, a, b, c, d, ..] = *self.input {
                let length = u32::from_be_bytes([a, b, c, d]) as usize;
                if !(4..=if matches!(tag, b'D' | b'd') {
                    MAX_ROW
                } else {
                    MAX_OTHER
                })
                    .contains(&length)
                {
                    return Err(Fault::Protocol);
                }
                wanted = 1 + length;
                if self.input.len() >= wanted {
                    self.input.advance(5);
                    let body = self.input.split_to(wanted - 5).freeze();
                    match tag {
                        b'E' => {
                            return Err(Fault::Server {
                                code: field(&body, b'C'),
                                message: field(&body, b'M'),
                            });
                        }
                        b'N' if field(&body, b'V') == "WARNING" => {
                            tracing::warn!("PostgreSQL: {}", field(&body, b'M'))
                        }
                        // Other notices, the server's settings, and notifications.
                        b'N' | b'S' | b'A' => {}
                        _ => return Ok((tag, body)),
                    }
                    continue;
                }
            }
            if self.input.capacity() < wanted {
                // Not `reserve`, which would keep the size of the largest message.
                let mut chunk = BytesMut::with_capacity(wanted + CHUNK);
                chunk.extend_from_slice(&self.input);
                self.input = chunk;
            }
            if self.socket.read_buf(&mut self.input).await? == 0 {
                return Err(io::Error::other("the server has closed the connection").into());
            }
        }
    }

    /// Gives the rows of all the script's statements. A statement's error leaves the connection usable.
    pub async fn query(&mut self, script: &str) -> Result<Vec<Record>, Fault> {
        self.send(|message| frontend::query(script, message))
            .await?;
        let (mut rows, mut failure) = (Vec::new(), None);
        loop {
            match self.receive().await {
                Ok((b'D', body)) => rows.push(Record(Box::new(Row::parse(body)?))),
                Ok((b'T' | b'C' | b'I', _)) => {}
                Ok((b'Z', _)) => return failure.map_or(Ok(rows), Err),
                Ok(_) => return Err(Fault::Protocol),
                Err(fault) if fault.code().is_some() && failure.is_none() => failure = Some(fault),
                Err(fault) => return Err(failure.unwrap_or(fault)),
            }
        }
    }
}

/// One field of an error or a notice.
fn field(body: &[u8], kind: u8) -> String {
    let text = body
        .split(|byte| *byte == 0)
        .find_map(|field| field.strip_prefix(&[kind]));
    printable(&String::from_utf8_lossy(text.unwrap_or_default()))
}

struct Row {
    body: Bytes,
    cells: Vec<Option<Range<usize>>>,
}

impl Row {
    fn parse(body: Bytes) -> Result<Self, Fault> {
        let mut rest = &*body;
        let count = rest.try_get_u16()?;
        let mut cells = Vec::with_capacity(count.into());
        for _ in 0..count {
            // NULL has the length -1.
            let length = usize::try_from(rest.try_get_i32()?).ok();
            let start = body.len() - rest.len();
            rest = rest.get(length.unwrap_or(0)..).ok_or(Fault::Protocol)?;
            cells.push(length.map(|length| start..start + length));
        }
        Ok(Self { body, cells })
    }
}

impl Cells for Row {
    fn cell(&self, column: usize) -> Option<&[u8]> {
        self.body.get(self.cells.get(column)?.clone()?)
    }
}
