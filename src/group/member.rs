//! A member of a consumer group.

/// One consumer of a [`Group`](super::Group).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    pub(crate) id: String,
    pub(crate) instance_id: Option<String>,
    pub(crate) client_id: String,
    pub(crate) host: String,
}

impl Member {
    /// The member id, which identifies the member within its group.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The member's `group.instance.id`, if it is a static member.
    pub fn instance_id(&self) -> Option<&str> {
        self.instance_id.as_deref()
    }

    /// The member's `client.id`.
    pub fn client_id(&self) -> &str {
        &self.client_id
    }

    /// The address that the member connects from.
    pub fn host(&self) -> &str {
        &self.host
    }
}
