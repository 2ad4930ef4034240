//! Where one request of a protocol ends, and how it is spoilt.

/// What a client and its broker speak.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it")]
pub enum Protocol {
    Amqp,
    Http,
    Kafka,
    Nats,
}

/// What happens to one request. Later ones go through meanwhile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// It is not stored, and is answered with an error. Kafka's is `NOT_ENOUGH_REPLICAS`, and comes late.
    Refuse,
    /// It arrives late.
    Delay,
    /// It never arrives.
    Drop,
}

const TOPIC: &[u8] = b"outbox.event.";
/// No broker takes this one, and it is as long as the real one.
const WRONG_TOPIC: &[u8] = b"outbox.wrong.";

impl Protocol {
    /// The length of the first request, if all of it is there.
    pub(crate) fn first_request(self, bytes: &[u8]) -> Option<usize> {
        let number =
            |at: usize| Some(u32::from_be_bytes(*bytes.get(at..)?.first_chunk()?) as usize);
        let length = match self {
            Self::Kafka => 4 + number(0)?,
            Self::Amqp if bytes.starts_with(b"AMQP") => 8,
            // A publish is a method, a header and a body.
            Self::Amqp => {
                let frames = if number(3)? > 0 && bytes[0] == 1 && number(7)? == (60 << 16) + 40 {
                    3
                } else {
                    1
                };
                (0..frames).try_fold(0, |start, _| Some(start + 8 + number(start + 3)?))?
            }
            Self::Nats => {
                let line = String::from_utf8_lossy(&bytes[..find(bytes, b"\r\n")?]);
                let is_publish = line.starts_with("PUB ") || line.starts_with("HPUB ");
                let size = line.rsplit(' ').next().filter(|_| is_publish);
                line.len() + 2 + size.map_or(0, |size| size.parse::<usize>().unwrap() + 2)
            }
            Self::Http => {
                let head = String::from_utf8_lossy(&bytes[..find(bytes, b"\r\n\r\n")?]);
                let size = head
                    .lines()
                    .find_map(|line| line.strip_prefix("content-length: "));
                head.len() + 4 + size.map_or(0, |size| size.parse().unwrap())
            }
        };
        (length <= bytes.len()).then_some(length)
    }

    /// Addresses a request to a topic or an aggregate that does not exist.
    pub(crate) fn misaddress(self, request: &mut [u8]) {
        if self == Self::Http {
            let at = find(request, b"ce-subject: ").unwrap();
            request[at + 12] = b'_';
        } else {
            let at = find(request, TOPIC).unwrap();
            request[at..at + TOPIC.len()].copy_from_slice(WRONG_TOPIC);
        }
    }

    /// Makes Kafka's answer to a misaddressed request a refusal for the real topic. Says whether it was one.
    pub(crate) fn restate(self, answer: &mut [u8]) -> bool {
        const NOT_ENOUGH_REPLICAS: u16 = 19;
        let Some(at) = find(answer, WRONG_TOPIC).filter(|_| self == Self::Kafka) else {
            return false;
        };
        answer[at..at + TOPIC.len()].copy_from_slice(TOPIC);
        // The name has its length plus one before it. The number of partitions and the first one's index follow it.
        let code = at + usize::from(answer[at - 1]) - 1 + 1 + 4;
        answer[code..code + 2].copy_from_slice(&NOT_ENOUGH_REPLICAS.to_be_bytes());
        true
    }
}

pub(crate) fn find(bytes: &[u8], part: &[u8]) -> Option<usize> {
    bytes.windows(part.len()).position(|window| window == part)
}
