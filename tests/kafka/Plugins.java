import java.nio.charset.StandardCharsets;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.Set;
import javax.security.auth.callback.Callback;
import javax.security.auth.login.AppConfigurationEntry;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.common.security.auth.AuthenticateCallbackHandler;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerValidatorCallback;
import org.apache.kafka.common.security.oauthbearer.internals.secured.BasicOAuthBearerToken;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** What makes Apache Kafka behave like a managed cluster. */
public class Plugins {
    /** Topics named serverless-* take only the settings that MSK Serverless lets one choose, and locked-* none. */
    public static class Policy implements CreateTopicPolicy {
        private static final Set<String> ALLOWED = Set.of("cleanup.policy", "max.message.bytes", "retention.bytes", "retention.ms");

        public void validate(RequestMetadata request) {
            for (String name : request.configs().keySet()) {
                if (request.topic().startsWith("locked-") || request.topic().startsWith("serverless-") && !ALLOWED.contains(name)) {
                    throw new PolicyViolationException(name + " cannot be set");
                }
            }
        }

        public void configure(Map<String, ?> configs) {}

        public void close() {}
    }

    /** Takes a token that is a URL, signed with the test's key for MSK in eu-west-1, for 5 s. It does not check the signature. */
    public static class Iam implements AuthenticateCallbackHandler {
        public void handle(Callback[] callbacks) {
            for (Callback callback : callbacks) {
                if (callback instanceof OAuthBearerValidatorCallback asked) {
                    String url = new String(Base64.getUrlDecoder().decode(asked.tokenValue()), StandardCharsets.UTF_8);
                    long now = System.currentTimeMillis();
                    if (url.matches("https://kafka.eu-west-1.*Action=kafka-cluster%3AConnect.*Credential=TESTKEY.*Signature=.*")) {
                        asked.token(new BasicOAuthBearerToken(asked.tokenValue(), Set.of(), now + 5_000, "iam", now));
                    } else {
                        asked.error("invalid_token", null, null);
                    }
                }
            }
        }

        public void configure(Map<String, ?> configs, String mechanism, List<AppConfigurationEntry> entries) {}

        public void close() {}
    }
}
