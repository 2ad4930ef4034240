import io.debezium.embedded.Connect;
import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.format.ChangeEventFormat;
import java.io.FileReader;
import java.util.HexFormat;
import java.util.Map;
import java.util.Properties;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.connect.storage.StringConverter;

/**
 * Runs a connector from a properties file. It prints a line for each event, as Kafka Connect would send it: the topic,
 * and then in hex the key, the value, and each header as name=value. With a count it prints only the seconds that so
 * many events took, from the first to the last. With a broker too, it sends them there as Kafka Connect would, and the
 * time ends with the last confirm.
 */
public class Engine {
    static long seen, started;

    public static void main(String[] arguments) throws Exception {
        var properties = new Properties();
        properties.load(new FileReader(arguments[0]));
        long count = arguments.length > 1 ? Long.parseLong(arguments[1]) : 0;
        var converter = new StringConverter();
        converter.configure(Map.of(), false);
        var hex = HexFormat.of();
        var producer = arguments.length < 3 ? null : new KafkaProducer<>(
            Map.<String, Object>of("bootstrap.servers", arguments[2]), new ByteArraySerializer(), new ByteArraySerializer());
        DebeziumEngine.create(ChangeEventFormat.of(Connect.class)).using(properties).notifying((batch, committer) -> {
            for (var event : batch) {
                var record = event.record();
                var topic = record.topic();
                if (topic.startsWith("outbox.event.") && count > 0) {
                    if (seen++ == 0) started = System.nanoTime();
                    if (producer != null) {
                        var sent = new ProducerRecord<>(topic, converter.fromConnectData(topic, record.keySchema(), record.key()),
                            converter.fromConnectData(topic, record.valueSchema(), record.value()));
                        for (var header : record.headers()) {
                            sent.headers().add(header.key(), converter.fromConnectHeader(topic, header.key(), header.schema(), header.value()));
                        }
                        producer.send(sent, (confirm, error) -> { if (error != null) Runtime.getRuntime().halt(1); });
                        if (seen == count) producer.flush();
                    }
                    if (seen == count) System.out.println("seconds " + (System.nanoTime() - started) / 1e9);
                } else if (topic.startsWith("outbox.event.")) {
                    var line = new StringBuilder(topic);
                    line.append(' ').append(hex.formatHex(converter.fromConnectData(topic, record.keySchema(), record.key())));
                    line.append(' ').append(hex.formatHex(converter.fromConnectData(topic, record.valueSchema(), record.value())));
                    for (var header : record.headers()) {
                        var value = converter.fromConnectHeader(topic, header.key(), header.schema(), header.value());
                        line.append(' ').append(header.key()).append('=').append(hex.formatHex(value));
                    }
                    System.out.println(line);
                }
                committer.markProcessed(event);
            }
            committer.markBatchFinished();
        }).using((success, message, error) -> System.err.println(message)).build().run();
    }
}
