//! Keeps Services out of the daemon's environment.
//!
//! The kubelet describes each Service of the namespace in variables named after it, so a Service `rclone-sftp` would
//! set the option `RCLONE_SFTP_PORT`.

/// The names, among these variables, that the kubelet made from Services.
pub fn service_links(variables: &[(String, String)]) -> Vec<&str> {
    let addresses = variables.iter().filter(|(_, value)| value.parse::<std::net::IpAddr>().is_ok());
    let services = addresses.filter_map(|(name, _)| name.strip_suffix("_SERVICE_HOST"));
    // A profile's parameter `service-host` becomes `PARAM_SERVICE_HOST`, which is not a Service.
    let services: Vec<_> = services.filter(|service| *service != "PARAM").collect();
    let is_link = |name: &str, value: &str| {
        services.iter().filter_map(|service| name.strip_prefix(service)).any(|rest| {
            let numbered = rest.strip_prefix("_PORT_").is_some_and(|port| port.starts_with(|c: char| c.is_numeric()));
            // A Service's `<NAME>_PORT` is a URL. Any other value comes from the profile, and stays.
            let address = rest == "_PORT" && value.contains("://");
            numbered || address || rest == "_SERVICE_HOST" || rest.starts_with("_SERVICE_PORT")
        })
    };
    variables.iter().filter(|(name, value)| is_link(name, value)).map(|(name, _)| name.as_str()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_what_a_service_adds_and_nothing_of_the_profile() {
        let rows = [
            ("RCLONE_SFTP_SERVICE_HOST", "10.96.0.9", true),
            ("RCLONE_SFTP_SERVICE_PORT_SSH", "22", true),
            ("RCLONE_SFTP_PORT_22_TCP_ADDR", "10.96.0.9", true),
            ("RCLONE_SFTP_PORT", "2022", false),
            ("RCLONE_SFTP_USER", "ada", false),
            ("PARAM_SERVICE_HOST", "files", false),
            ("PARAM_SERVICE_PORT", "22", false),
            ("DB_SERVICE_HOST", "fd00::9", true),
            ("DB_PORT", "tcp://[fd00::9]:5432", true),
        ];
        let variables = rows.map(|(name, value, _)| (name.to_owned(), value.to_owned()));
        let expected: Vec<_> = rows.iter().filter(|row| row.2).map(|row| row.0).collect();
        assert_eq!(service_links(&variables), expected);
    }
}
