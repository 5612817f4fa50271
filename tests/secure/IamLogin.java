import java.net.URLEncoder;
import java.nio.charset.StandardCharsets;
import java.security.GeneralSecurityException;
import java.security.MessageDigest;
import java.security.Provider;
import java.security.Security;
import java.util.HexFormat;
import java.util.Map;
import java.util.Set;
import java.util.StringJoiner;
import java.util.concurrent.ConcurrentHashMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;
import javax.security.auth.Subject;
import javax.security.auth.callback.CallbackHandler;
import javax.security.auth.spi.LoginModule;
import javax.security.sasl.SaslException;
import javax.security.sasl.SaslServer;
import javax.security.sasl.SaslServerFactory;

/**
 * Gives Apache Kafka an AWS_MSK_IAM mechanism, as a stand-in for MSK. It checks the signature against one secret
 * key, takes the access key id for the user, and lets a session token that starts with "once" expire at its first use.
 */
public final class IamLogin implements LoginModule {
    private static final String MECHANISM = "AWS_MSK_IAM";
    private static final String SECRET_KEY = "aws-s3cret";
    private static final Set<String> EXPIRED = ConcurrentHashMap.newKeySet();

    static {
        Security.addProvider(new IamProvider());
    }

    @Override public void initialize(Subject subject, CallbackHandler handler, Map<String, ?> state, Map<String, ?> options) {}
    @Override public boolean login() { return true; }
    @Override public boolean commit() { return true; }
    @Override public boolean abort() { return true; }
    @Override public boolean logout() { return true; }

    private static final class IamProvider extends Provider {
        private static final long serialVersionUID = 1;

        IamProvider() {
            super(MECHANISM, "1", MECHANISM);
            put("SaslServerFactory." + MECHANISM, Server.class.getName());
        }
    }

    public static final class Server implements SaslServer, SaslServerFactory {
        private String user;

        @Override
        public byte[] evaluateResponse(byte[] response) throws SaslException {
            String json = new String(response, StandardCharsets.UTF_8);
            try {
                if (!field(json, "version").equals("2020_10_22") || !field(json, "x-amz-signature").equals(sign(json))) {
                    throw new SaslException("Access denied");
                }
            } catch (GeneralSecurityException error) {
                throw new SaslException("cannot sign", error);
            }
            String token = field(json, "x-amz-security-token");
            if (token.startsWith("once") && !EXPIRED.add(token)) {
                throw new SaslException("Session expired");
            }
            user = field(json, "x-amz-credential").split("/")[0];
            return bytes("{\"version\":\"2020_10_22\",\"request-id\":\"1\"}");
        }

        private static String sign(String json) throws GeneralSecurityException {
            StringJoiner query = new StringJoiner("&");
            for (String name : new String[] {"Action", "X-Amz-Algorithm", "X-Amz-Credential", "X-Amz-Date",
                    "X-Amz-Expires", "X-Amz-Security-Token", "X-Amz-SignedHeaders"}) {
                String value = field(json, name.toLowerCase());
                if (!value.isEmpty()) {
                    query.add(name + "=" + URLEncoder.encode(value, StandardCharsets.UTF_8));
                }
            }
            String request = "GET\n/\n" + query + "\nhost:" + field(json, "host") + "\n\nhost\n" + sha256("");
            String scope = field(json, "x-amz-credential").split("/", 2)[1];
            byte[] key = bytes("AWS4" + SECRET_KEY);
            for (String part : scope.split("/")) {
                key = hmac(key, part);
            }
            String text = String.join("\n", "AWS4-HMAC-SHA256", field(json, "x-amz-date"), scope, sha256(request));
            return HexFormat.of().formatHex(hmac(key, text));
        }

        private static String field(String json, String name) {
            Matcher matcher = Pattern.compile("\"" + name + "\":\"([^\"]*)\"").matcher(json);
            return matcher.find() ? matcher.group(1) : "";
        }

        private static String sha256(String text) throws GeneralSecurityException {
            return HexFormat.of().formatHex(MessageDigest.getInstance("SHA-256").digest(bytes(text)));
        }

        private static byte[] hmac(byte[] key, String text) throws GeneralSecurityException {
            Mac mac = Mac.getInstance("HmacSHA256");
            mac.init(new SecretKeySpec(key, "HmacSHA256"));
            return mac.doFinal(bytes(text));
        }

        private static byte[] bytes(String text) { return text.getBytes(StandardCharsets.UTF_8); }

        @Override
        public SaslServer createSaslServer(
                String mechanism, String protocol, String host, Map<String, ?> properties, CallbackHandler handler) {
            return new Server();
        }

        @Override public String[] getMechanismNames(Map<String, ?> properties) { return new String[] {MECHANISM}; }
        @Override public String getMechanismName() { return MECHANISM; }
        @Override public boolean isComplete() { return user != null; }
        @Override public String getAuthorizationID() { return user; }
        @Override public Object getNegotiatedProperty(String name) { return null; }
        @Override public byte[] wrap(byte[] bytes, int offset, int length) { throw new IllegalStateException(); }
        @Override public byte[] unwrap(byte[] bytes, int offset, int length) { throw new IllegalStateException(); }
        @Override public void dispose() {}
    }
}
