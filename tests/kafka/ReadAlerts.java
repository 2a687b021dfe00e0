import io.cloudevents.CloudEvent;
import io.cloudevents.kafka.CloudEventDeserializer;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;

/** Prints the id and type of each CloudEvent in the first partition of a topic. */
public class ReadAlerts {
    public static void main(String[] arguments) {
        Map<String, Object> properties = Map.of("bootstrap.servers", arguments[0], "isolation.level", "read_committed");
        var partition = new TopicPartition(arguments[1], 0);
        try (var consumer = new KafkaConsumer<>(properties, new StringDeserializer(), new CloudEventDeserializer())) {
            consumer.assign(List.of(partition));
            consumer.seekToBeginning(List.of(partition));
            long end = consumer.endOffsets(List.of(partition)).get(partition);
            while (consumer.position(partition) < end) {
                for (var record : consumer.poll(Duration.ofMillis(100))) {
                    CloudEvent event = record.value();
                    System.out.println(event.getId() + " " + event.getType());
                }
            }
        }
    }
}
