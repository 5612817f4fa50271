//! The DescribeConfigs request, for topics' `cleanup.policy`.
//!
//! `validate` steps over a response's fields in wire order, to check their lengths before they are
//! decoded. `fixed(n)` steps over `n` bytes of fixed-size fields.

use std::ops::RangeInclusive;
use std::sync::Arc;

use kafka_protocol::messages::describe_configs_request::DescribeConfigsResource;
use kafka_protocol::messages::describe_configs_response::DescribeConfigsResult;
use kafka_protocol::messages::{ApiKey, DescribeConfigsRequest, DescribeConfigsResponse};

use super::codes::ErrorCode;
use super::convert::topic_name;
use super::request::Request;
use super::validator::ReplyValidator;

const TOPIC_RESOURCE: i8 = 2;
const CLEANUP_POLICY: &str = "cleanup.policy";

/// Asks for the cleanup policy of each of these topics.
pub(crate) struct DescribeCleanupPolicies<'a>(pub(crate) &'a [Arc<str>]);

impl Request for DescribeCleanupPolicies<'_> {
    type Message = DescribeConfigsRequest;
    type Response = DescribeConfigsResponse;
    /// Each topic with its policy. A topic that the broker does not describe is left out.
    type Reply = Vec<(Arc<str>, String)>;

    const KEY: ApiKey = ApiKey::DescribeConfigs;

    fn versions(&self) -> &[RangeInclusive<i16>] {
        &[1..=4]
    }

    fn message(&self, _: i16) -> Self::Message {
        let resource = |topic: &Arc<str>| {
            DescribeConfigsResource::default()
                .with_resource_type(TOPIC_RESOURCE)
                .with_resource_name(topic_name(topic).0)
                .with_configuration_keys(Some(vec![CLEANUP_POLICY.into()]))
        };
        DescribeConfigsRequest::default().with_resources(self.0.iter().map(resource).collect())
    }

    fn validate(validator: &mut ReplyValidator<'_>, version: i16) -> Option<()> {
        validator.fixed(4)?;
        validator.structs(|resource| {
            resource.fixed(2)?;
            resource.string()?;
            resource.fixed(1)?;
            resource.string()?;
            resource.structs(|config| {
                config.strings(2)?;
                config.fixed(3)?;
                config.structs(|synonym| {
                    synonym.strings(2)?;
                    synonym.fixed(1)
                })?;
                if version >= 3 {
                    config.fixed(1)?;
                    config.string()?;
                }
                Some(())
            })
        })?;
        validator.tagged_fields()
    }

    fn reply(&self, response: Self::Response, _: i16) -> Self::Reply {
        let policy = |result: &DescribeConfigsResult| {
            ErrorCode(result.error_code).ok().ok()?;
            let config = result.configs.iter().find(|it| it.name.as_str() == CLEANUP_POLICY)?;
            Some((result.resource_name.as_str().into(), config.value.as_ref()?.to_string()))
        };
        response.results.iter().filter_map(policy).collect()
    }

    fn throttle_ms(response: &Self::Response) -> i32 {
        response.throttle_time_ms
    }
}
