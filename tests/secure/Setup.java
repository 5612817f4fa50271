import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.ScramCredentialInfo;
import org.apache.kafka.clients.admin.ScramMechanism;
import org.apache.kafka.clients.admin.UserScramCredentialUpsertion;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.acl.AccessControlEntry;
import org.apache.kafka.common.acl.AclBinding;
import org.apache.kafka.common.acl.AclOperation;
import org.apache.kafka.common.acl.AclPermissionType;
import org.apache.kafka.common.resource.PatternType;
import org.apache.kafka.common.resource.ResourcePattern;
import org.apache.kafka.common.resource.ResourceType;
import org.apache.kafka.common.security.token.delegation.DelegationToken;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Makes users, ACLs and topics, and prints a delegation token. Then writes a record for each line of input,
 * "TOPIC KEY VALUE". The arguments are the open listener, a SASL listener and the reader's password.
 */
public final class Setup {
    private static final String ODD_PASSWORD = "p\u00e4,ss=\u00a0\u2168 \"\\\ud83d\udd11";

    public static void main(String[] args) throws Exception {
        Map<String, Object> open = Map.of("bootstrap.servers", args[0], "enable.idempotence", "false");
        printDelegationToken(args[1], args[2]);
        try (Admin admin = Admin.create(open)) {
            for (ScramMechanism mechanism : List.of(ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512)) {
                ScramCredentialInfo info = new ScramCredentialInfo(mechanism, 8192);
                admin.alterUserScramCredentials(List.of(
                        new UserScramCredentialUpsertion("reader", info, args[2]),
                        new UserScramCredentialUpsertion("odd", info, ODD_PASSWORD))).all().get();
            }
            admin.createAcls(List.of(
                    allow("reader", AclOperation.READ, "orders"),
                    allow("odd", AclOperation.READ, "orders"),
                    allow("CN=reader", AclOperation.READ, "orders"),
                    allow("reader", AclOperation.READ, "live"),
                    allow("reader", AclOperation.DESCRIBE, "listed"))).all().get();
            // Last, so that a broker which serves these topics has applied all of the above.
            List<String> topics = List.of("orders", "live", "listed", "hidden");
            admin.createTopics(topics.stream().map(name -> new NewTopic(name, 2, (short) 1)).toList()).all().get();
        }
        try (var producer = new KafkaProducer<>(open, new StringSerializer(), new StringSerializer());
                var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8))) {
            for (String line; (line = input.readLine()) != null; ) {
                String[] fields = line.split(" ");
                producer.send(new ProducerRecord<>(fields[0], fields[1], fields[2])).get();
                System.out.println("written");
            }
        }
    }

    private static void printDelegationToken(String listener, String password) throws Exception {
        String login = "org.apache.kafka.common.security.plain.PlainLoginModule required username=reader password=\"%s\";";
        try (Admin reader = Admin.create(Map.of("bootstrap.servers", listener, "security.protocol", "SASL_PLAINTEXT",
                "sasl.mechanism", "PLAIN", "sasl.jaas.config", login.formatted(password)))) {
            DelegationToken token = reader.createDelegationToken().delegationToken().get();
            System.out.println(token.tokenInfo().tokenId() + " " + token.hmacAsBase64String());
        }
    }

    private static AclBinding allow(String user, AclOperation operation, String topic) {
        return new AclBinding(new ResourcePattern(ResourceType.TOPIC, topic, PatternType.LITERAL),
                new AccessControlEntry("User:" + user, "*", operation, AclPermissionType.ALLOW));
    }
}
